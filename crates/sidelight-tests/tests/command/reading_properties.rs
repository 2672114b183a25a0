//! What holds for any table. `SIDELIGHT_FUZZ_CASES` sets the number of tables.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sidelight_cli::files::{Reading, Want};

use super::support::{assert_mentions, read, shown};

#[derive(Debug, Clone)]
struct Style {
    delimiter: u8,
    decimal_comma: bool,
    line_end: &'static str,
    quote_all: bool,
    title: bool,
}

impl Style {
    /// Written by the `csv` crate, under the header `name, value`.
    fn write(&self, rows: &[(String, String)]) -> String {
        let quoting = if self.quote_all { csv::QuoteStyle::Always } else { csv::QuoteStyle::Necessary };
        let line = |cells: [&str; 2]| {
            let mut writer =
                csv::WriterBuilder::new().delimiter(self.delimiter).quote_style(quoting).from_writer(vec![]);
            writer.write_record(cells).unwrap();
            let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
            format!("{}{}", text.strip_suffix('\n').unwrap(), self.line_end)
        };
        let mark = if self.decimal_comma { "," } else { "." };
        let body: String = rows.iter().map(|(name, value)| line([name, &value.replace('.', mark)])).collect();
        let title = if self.title { format!("A title{0}{0}", self.line_end) } else { String::new() };
        format!("{title}{}{body}", line(["name", "value"]))
    }
}

fn styles() -> impl Strategy<Value = Style> {
    let (delimiters, line_ends) =
        (prop::sample::select(&b",;\t|"[..]), prop::sample::select(&["\n", "\r\n", "\r"][..]));
    (delimiters, line_ends, any::<[bool; 3]>()).prop_map(
        |(delimiter, line_end, [decimal_comma, quote_all, title])| Style {
            delimiter,
            decimal_comma,
            line_end,
            quote_all,
            title,
        },
    )
}

/// Names with separators, quotes and line breaks inside, and numbers of any size.
fn rows() -> impl Strategy<Value = Vec<(String, f64)>> {
    let numbers = prop_oneof![
        prop::num::f64::NORMAL,
        (-100_000_000_000..100_000_000_000i64, 0..12)
            .prop_map(|(digits, point)| digits as f64 / 10f64.powi(point)),
    ];
    prop::collection::vec(("[xé=][a-c0-9 ,;|\t\n\"]{0,8}[z\"]", numbers), 0..30).prop_map(|mut rows| {
        // Without a number that shows the decimal mark, the reader rightly asks for it.
        rows.extend([("x".to_owned(), 0.5), ("y".to_owned(), 0.25)]);
        rows
    })
}

fn spelled(rows: &[(String, f64)]) -> Vec<(String, String)> {
    rows.iter().map(|(name, value)| (name.clone(), format!("{value:?}"))).collect()
}

const WANTED: [(&str, Want); 2] = [("name", Want::Ids), ("value", Want::Any)];

/// Cells made of the pieces that numbers, amounts, dates and names are spelled with.
fn odd_cells() -> impl Strategy<Value = String> {
    let pieces = "0|1|9|12|31|00|2024|99999999999999999999|-|+|.|,|/|:|'| |\u{a0}|\u{2212}|e|E308|T|Z|%|$|€|(|)|Jan|PM|NA|inf|true|é|１|\u{feff}|[|]|*|\"";
    prop::collection::vec(prop::sample::select(pieces.split('|').collect::<Vec<_>>()), 0..9)
        .prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { cases: std::env::var("SIDELIGHT_FUZZ_CASES").map_or(200, |count| count.parse().unwrap()), rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_written_table_reads_back_exactly(rows in rows(), style in styles()) {
        let chunk = read(style.write(&spelled(&rows)), &Reading::default(), &WANTED).unwrap();
        let (names, values): (Vec<_>, Vec<_>) = rows.iter().map(|(name, value)| (format!("'{name}'"), value.to_string())).unzip();
        prop_assert_eq!((shown(&chunk, 0), shown(&chunk, 1)), (names.join(" "), values.join(" ")));
    }

    #[test]
    fn any_cell_is_read_or_refused_by_its_file(cells in prop::collection::vec(odd_cells(), 1..4), style in styles()) {
        let rows: Vec<_> = cells.into_iter().map(|cell| ("x".to_owned(), cell)).collect();
        for want in [Want::Any, Want::Label, Want::Ids, Want::Classes] {
            match read(style.write(&rows), &Reading::default(), &[("name", Want::Ids), ("value", want)]) {
                Ok(chunk) => prop_assert!(chunk.rows() <= rows.len() && !shown(&chunk, 1).starts_with("inf")),
                Err(error) => assert_mentions(error, &["table.csv"]),
            }
        }
    }

    #[test]
    fn any_lines_above_the_rows_give_whole_columns_or_name_the_file(
        lines in prop::collection::vec(prop::collection::vec(odd_cells(), 0..4), 0..5),
        style in styles(),
    ) {
        let separator = char::from(style.delimiter).to_string();
        let above: String = lines.iter().map(|cells| cells.join(&separator) + style.line_end).collect();
        match read(above + &style.write(&[("x".into(), "0.5".into())]), &Reading::default(), &[("*", Want::Any)]) {
            Ok(mut chunk) => prop_assert_eq!(chunk.table(0..1).unwrap().rows(), chunk.rows()),
            Err(error) => assert_mentions(error, &["table.csv"]),
        }
    }

    #[test]
    fn a_stray_word_is_reported_with_its_line(rows in rows(), style in styles(), at in any::<prop::sample::Index>()) {
        let (mut cells, at) = (spelled(&rows), at.index(rows.len() - 1));
        cells[at].1 = "stray".into();
        let breaks: usize = cells[..at].iter().map(|(name, _)| name.matches('\n').count()).sum();
        let line = 2 + 2 * usize::from(style.title) + at + breaks;
        let error = read(style.write(&cells), &Reading::default(), &WANTED).unwrap_err();
        assert_mentions(error, &[&format!("line {line},"), "stray"]);
    }

    #[test]
    fn a_damaged_table_gives_whole_columns_or_names_the_file(
        rows in rows(),
        style in styles(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(&b"\",;\n\r \0\xff-e/"[..])), 1..6),
    ) {
        let mut bytes = style.write(&spelled(&rows)).into_bytes();
        for (at, byte) in edits {
            *at.get_mut(&mut bytes) = byte;
        }
        match read(bytes, &Reading::default(), &WANTED) {
            Ok(mut chunk) => prop_assert_eq!(chunk.table(0..2).unwrap().rows(), chunk.rows()),
            Err(error) => assert_mentions(error, &["table.csv"]),
        }
    }
}
