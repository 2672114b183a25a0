//! Tells the user what a fit has left out.

use super::{Code, Statistics, Subject};
use crate::Run;

/// Columns that a notice names before it counts the rest.
const NAMED_COLUMNS: usize = 5;

/// Names the columns that are left out, and the values that count as missing. `noun` is what a column is called.
pub fn give_notices(codes: &[Code], statistics: &Statistics, noun: &str, run: &Run) {
    let is_alone = codes.iter().filter(|code| code.width() > 0).count() <= 1;
    let mut gaps = Vec::new();
    for (column, code) in codes.iter().enumerate() {
        let subject = Subject { noun, statistics, column, is_alone };
        if let Some(notice) = code.notice(&subject) {
            run.warn(&notice);
        }
        gaps.extend(code.gaps_in_words().map(|words| format!("in {subject}, {words}")));
    }
    if gaps.len() > NAMED_COLUMNS {
        let more = gaps.split_off(NAMED_COLUMNS).len();
        gaps.push(format!("so do values in {more} more"));
    }
    if !gaps.is_empty() {
        run.warn(&gaps.join("; "));
    }
}
