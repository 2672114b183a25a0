//! What the name of a column of whole numbers says about it.

use serde::{Deserialize, Serialize};

const QUANTITIES: &str = "value amount price time timestamp ts t date datetime second minute hour day week month \
                          quarter year age period step cycle epoch frame";
/// What a number may name, as in `store_no` or `storeid`.
const THINGS: &str = "store shop branch site plant dept department customer client account user member patient \
                      supplier vendor product item sku article device machine sensor school";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Named {
    /// Such as `Unnamed: 0`. It may start again, in a table that was joined from several.
    RowNumber,
    /// Such as `store_id`.
    Id,
    /// `id` alone. It may name a subject, or count each task's rows.
    BareId,
    /// `index` or `row` alone. It may count each task's rows, or be a quantity.
    Position,
    /// Such as `order_no`, but also `visit_number` and `paid`.
    MaybeId,
    /// Such as `day` or `unit_price`.
    Quantity,
    Unclear,
}

impl Named {
    pub fn of(name: &str) -> Self {
        let spaced = lower_case_words(name);
        let words: Vec<&str> =
            spaced.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        match words[..] {
            _ if words.iter().any(|word| is_quantity(word)) => Self::Quantity,
            ["unnamed", ..] | [.., "rowid" | "rownum"] | ["row", "number" | "no" | "id"] => Self::RowNumber,
            ["id"] => Self::BareId,
            ["id", ..] | [.., "id" | "uid" | "pk" | "key" | "code"] => Self::Id,
            [.., thing, "number" | "num" | "no" | "nr"] if is_thing(thing) => Self::Id,
            [.., last] if last.strip_suffix("id").is_some_and(is_thing) => Self::Id,
            ["index" | "idx" | "row"] => Self::Position,
            [.., "index" | "idx" | "row" | "number" | "no" | "nr" | "serial"] => Self::MaybeId,
            [.., last] if last.ends_with("id") => Self::MaybeId,
            _ => Self::Unclear,
        }
    }
}

/// "CustomerID" becomes "customer id".
fn lower_case_words(name: &str) -> String {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if previous.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        previous = letter;
    }
    spaced
}

fn is_quantity(word: &str) -> bool {
    let is_plural_of = |known: &str| known.len() > 2 && word.strip_suffix('s') == Some(known);
    QUANTITIES.split(' ').any(|known| known == word || is_plural_of(known))
}

fn is_thing(word: &str) -> bool {
    THINGS.split(' ').any(|known| known == word)
}
