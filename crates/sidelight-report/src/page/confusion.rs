//! Which classes a model takes for which.

use maud::{Markup, html};
use sidelight::Confusion;

use super::parts::card;
use crate::text::{count, counted, shortened};

/// With more classes than this, their names stand upright over the columns, which then fit a page.
const MAX_LEVEL_HEADINGS: usize = 4;
/// With more classes than this, the cells are set tight.
const MAX_ROOMY_CLASSES: usize = 12;

/// The matrix of some held-out predictions. `rows` says which rows they stand for, such as "later rows".
pub fn matrix(Confusion { classes, counts, .. }: &Confusion, rows: &str) -> Markup {
    let has_long_names = classes.iter().any(|class| class.chars().count() > 2);
    let is_upright = has_long_names && classes.len() > MAX_LEVEL_HEADINGS;
    let table = html! { .scroll { table.confusion.upright[is_upright].tight[classes.len() > MAX_ROOMY_CLASSES] {
        thead { tr {
            th { "true \\ predicted" }
            @for class in classes { th.number { span { (shortened(class, 40)) } } }
        } }
        tbody { @for (label, (class, row)) in classes.iter().zip(counts).enumerate() { tr {
            td.name { (shortened(class, 40)) }
            @for (predicted, &cell) in row.iter().enumerate() {
                td.number.chosen[predicted == label].quiet[cell == 0] { (count(cell)) }
            }
        } } }
    } } };
    let total = counted(counts.iter().flatten().sum(), "held-out prediction");
    card("Confusion matrix", &format!("It counts {total}, which stand for {rows}."), table)
}
