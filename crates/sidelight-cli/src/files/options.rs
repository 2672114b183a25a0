//! The flags that say what a file leaves open.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use encoding_rs::Encoding;
pub use sidelight::unstable::cell::Decimal;
use sidelight::unstable::cell::check_date_format;

/// How to read a table. Most files need none of these.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Reading the table")]
pub struct Reading {
    /// Columns that hold categories, even if they look like numbers or dates
    #[arg(long, value_name = "COLUMNS")]
    pub categorical: Vec<String>,
    /// Columns that hold numbers, even if they look like codes such as 007, or like ids
    #[arg(long, value_name = "COLUMNS")]
    pub numeric: Vec<String>,
    /// Columns that hold dates, even if they look like numbers: days since 1970, or digits in the --date-format
    #[arg(long, value_name = "COLUMNS")]
    pub dates: Vec<String>,
    /// Columns that hold free text, even if they look like categories or ids
    #[arg(long, value_name = "COLUMNS")]
    pub text: Vec<String>,
    /// Signals or spectra: columns of lists, or a wildcard for the columns that are the steps of each, such as 'nm_*'
    #[arg(long, value_name = "COLUMNS")]
    pub signal: Vec<String>,
    /// A workbook's sheet, by name or from 1 [default: the only one with rows, or with the columns]
    #[arg(long, value_name = "SHEET")]
    pub sheet: Option<String>,
    /// One more word that marks a missing value, besides an empty cell, NA, N/A, null, NaN, ? and errors such as #DIV/0!
    #[arg(long, value_name = "WORD", allow_hyphen_values = true)]
    pub missing: Vec<String>,
    /// A word that is a real value, such as NA for Namibia
    #[arg(long, value_name = "WORD", allow_hyphen_values = true)]
    pub not_missing: Vec<String>,
    /// The character between cells, or `tab` [default: the comma, tab, semicolon or bar that the file uses]
    #[arg(long, value_name = "CHARACTER", value_parser = parse_delimiter)]
    pub delimiter: Option<u8>,
    /// The decimal mark [default: the one that the file's numbers show]
    #[arg(long, value_name = "MARK", value_parser = decimal_parser())]
    pub decimal: Option<Decimal>,
    /// How dates are written, such as %d/%m/%Y [default: the form that the column's dates show]
    #[arg(long, value_name = "FORMAT", value_parser = check_date_format)]
    pub date_format: Option<String>,
    /// Whether classes and categories that differ only in letter case are different
    #[arg(long, value_name = "RULE")]
    pub case: Option<Case>,
    /// The text encoding, such as windows-1252 [default: UTF-8, or UTF-16 with a byte-order mark]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    pub encoding: Option<&'static Encoding>,
    /// Whether that may be meant for another file, and so holds only if this one is not UTF-8.
    #[arg(skip)]
    pub shares_encoding: bool,
}

/// Whether `Yes` and `yes` are different names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
#[allow(missing_docs)]
pub enum Case {
    Sensitive,
    Insensitive,
}

fn decimal_parser() -> impl TypedValueParser<Value = Decimal> {
    PossibleValuesParser::new(["point", "comma"])
        .map(|mark| if mark == "point" { Decimal::Point } else { Decimal::Comma })
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\r' | b'\n') => Ok(byte),
        _ => Err("give one ASCII character, such as ';', or the word tab"),
    }
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("give a standard name, such as utf-8, utf-16le, windows-1252 or shift_jis")
}
