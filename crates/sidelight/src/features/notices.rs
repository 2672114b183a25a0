//! Tells the user what a fit has left out.

use super::{Code, Statistics, Subject};
use crate::Run;

/// Columns that a notice names before it counts the rest.
const NAMED_COLUMNS: usize = 5;

/// Names the columns that are left out, and those that have odd values. `noun` is what a column is called.
pub fn give_notices(codes: &[Code], statistics: &Statistics, noun: &str, run: &Run) {
    let is_alone = codes.iter().filter(|code| code.width() > 0).count() <= 1;
    let mut odd = Vec::new();
    for (column, code) in codes.iter().enumerate() {
        let subject = Subject { noun, statistics, column, is_alone };
        if let Some(notice) = code.notice(&subject) {
            run.warn(&notice);
        }
        odd.extend(code.odd_values_in_words().map(|words| format!("in {subject}, {words}")));
    }
    if odd.len() > NAMED_COLUMNS {
        let more = odd.split_off(NAMED_COLUMNS).len();
        odd.push(format!("{more} more have odd values"));
    }
    if !odd.is_empty() {
        run.warn(&odd.join("; "));
    }
}
