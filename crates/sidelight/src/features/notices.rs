//! Tells the user what a fit has left out, or could have read better.

use super::{Code, Preprocessor, Pretrained, Statistics, Subject};
use crate::Run;
use crate::data::{ColumnType, limits};

/// Columns that a notice names before it counts the rest.
const NAMED_COLUMNS: usize = 5;
/// A fit without an encoder suggests one below this many labels for each class, or in all. `benchmarks/pretrained.py` shows the gain at 20.
const FEW_LABELS_PER_CLASS: usize = 25;
const FEW_LABELS: usize = 100;

/// How much a fit learns from. Numbers have no classes.
#[derive(Clone, Copy)]
pub struct LabelledSize {
    pub rows: usize,
    pub labels: usize,
    pub classes: usize,
}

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
        odd.push(format!("{more} more have outliers"));
    }
    if !odd.is_empty() {
        run.warn(&odd.join("; "));
    }
}

impl Pretrained {
    /// Names the switch if it is off, some `inputs` are text or images, and they have few labels.
    pub(crate) fn suggest(&self, inputs: &Preprocessor, size: LabelledSize, run: &Run) {
        let LabelledSize { rows, labels, classes } = size;
        let is_wanted =
            |&code: &usize| matches!(inputs.codes[code].column_type(), ColumnType::Text | ColumnType::Image);
        let has_few = labels < FEW_LABELS.max(FEW_LABELS_PER_CLASS * classes);
        let Some(code) = (0..inputs.codes.len()).find(is_wanted).filter(|_| has_few && self.is_off()) else {
            return;
        };
        let column = inputs.describe(code);
        let is_text = inputs.codes[code].column_type() == ColumnType::Text;
        let problem = if is_text && rows < limits::GROUP_ROWS * classes {
            format!(
                "the words of column {column} count only if five rows have them, and its classes have fewer rows than that, so the model may be no better than chance"
            )
        } else {
            format!(
                "{labels} labels are few for the {} of column {column}",
                if is_text { "text" } else { "images" }
            )
        };
        run.warn(&format!(
            "{problem}; pretrained=True (--pretrained) downloads an encoder that needs far fewer"
        ));
    }
}
