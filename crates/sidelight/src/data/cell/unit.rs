//! The unit beside a number, as in `$7.26`, `USD 12.50` or `12.5 kg`.

use std::borrow::Cow;

use super::number::{CURRENCIES, has_leading_zero, is_number};
use super::quoted;
use crate::data::spelling::normalised;

/// Only these words are units in front of a number. Any other makes a name of it, as in `SKU 12` or `Room 101`.
const CURRENCY_WORDS: &str = "AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GHS HKD HUF IDR ILS INR ISK JPY \
    KES KRW KWD KZT LKR MAD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RMB RON RSD RUB SAR SEK SGD THB TRY TWD TZS UAH UGX USD \
    VND XAF XOF ZAR Fr. kr kr. Rp Rs Rs.";
/// These are units also with no space before them, where any other word makes a code, as in `12B`. Several of them in one
/// column are a mixture of units, where other words are names, as in `12 Oak` and `7 Elm`.
const MEASURES: &str = "mg g kg t oz lb mm cm m km in ft yd mi ml mL cl l L gal m2 m² m3 m³ ha sqm sqft ms s sec second min \
    minute h hr hour d day week month yr year KB kB MB GB TB Hz kHz MHz GHz V W kW MW Wh kWh MWh mAh hp cc kcal kJ Pa kPa hPa \
    bar psi mmHg bpm rpm ppm dB px mph km/h m/s ° °C °F ℃ ℉ zł Kč Ft 元 万元 円 万円 원 บาท 岁 歳 克 公斤 米 公里 平米 ㎡";

/// Among these, letter case tells milli from mega, and bits from bytes.
const CASED: [&str; 12] = ["mW", "MW", "mWh", "MWh", "mPa", "MPa", "kb", "kB", "Mb", "MB", "Gb", "GB"];

/// The unit of one cell.
#[derive(Debug, Clone, PartialEq)]
pub struct Unit {
    /// As it was written.
    pub name: String,
    /// Whether it is sure to be a unit. Any word after a number and a space may be one.
    pub is_known: bool,
    /// Whether it is an unknown word after the number 1, and so may be the singular of any other, as in `1 person`.
    pub may_be_singular: bool,
}

impl Unit {
    /// That of an amount: its currency, its percent sign, or a word.
    pub fn of(text: &str) -> Option<Self> {
        let text = normalised(text);
        if !is_number(&text) {
            return split_word(&text).map(|(_, unit)| unit);
        }
        let sign = text.chars().find(|letter| CURRENCIES.contains(letter) || *letter == '%')?;
        Some(Self { name: sign.into(), is_known: true, may_be_singular: false })
    }

    /// Whether it is the unit with this `name`, whatever the letter case and the plural.
    pub fn is(&self, name: &str) -> bool {
        if CASED.contains(&self.name.as_str()) && CASED.contains(&name) {
            return self.name == name;
        }
        self.may_be_singular || singular(&self.name.to_lowercase()) == singular(&name.to_lowercase())
    }
}

/// `lb` for `lbs`. `ms` is no plural.
fn singular(word: &str) -> &str {
    word.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(word)
}

/// The number and the unit of an amount whose unit is a word.
fn split_word(text: &str) -> Option<(String, Unit)> {
    let is_listed = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let first_digit = text.find(|letter: char| letter.is_ascii_digit())?;
    let before = text[..first_digit].trim_matches([' ', '+', '-', '−', '(']);
    let is_sign = before.strip_suffix('$').is_some_and(|country| {
        matches!(country.len(), 1 | 2) && country.bytes().all(|byte| byte.is_ascii_uppercase())
    });
    let (number, name, is_known) = if is_sign || is_listed(CURRENCY_WORDS, before) {
        (text.replacen(before, "", 1), before, true)
    } else {
        let is_numeral = |letter: char| letter.is_ascii_digit() || ".,'’ +-−".contains(letter);
        let (number, word) = text.split_at(text.find(|letter| !is_numeral(letter))?);
        let is_known = [word, singular(word)].iter().any(|word| is_listed(MEASURES, word))
            || is_listed(CURRENCY_WORDS, word);
        let is_one_word = number.ends_with(' ') && !word.contains(' ');
        (is_known || is_one_word).then_some((number.to_owned(), word, is_known))?
    };
    let number = number.trim();
    let is_amount = is_number(number) && !has_leading_zero(number);
    let may_be_singular = !is_known && number == "1";
    is_amount.then(|| (number.to_owned(), Unit { name: name.to_owned(), is_known, may_be_singular }))
}

/// An amount without the word for its unit. Any other text stays as it is.
pub fn without_word(text: &str) -> Cow<'_, str> {
    if is_number(text) {
        return text.into();
    }
    split_word(&normalised(text)).map_or(text.into(), |(number, _)| number.into())
}

/// The same for a cell of a column whose amounts are in this `unit`. One in another unit is refused.
pub fn in_unit<'a>(text: &'a str, unit: &str) -> Result<Cow<'a, str>, String> {
    match Unit::of(text) {
        Some(own) if !own.is(unit) => Err(different_units(text, &format!("the column's {}", quoted(unit)))),
        _ => Ok(without_word(text)),
    }
}

/// Why a `cell` cannot be read beside some `other` thing.
pub fn different_units(cell: &str, other: &str) -> String {
    format!(
        "{} and {other} have different units; convert them to one, put the unit in its own column, or if these are kinds, make the \
         column a category (--categorical)",
        quoted(cell)
    )
}
