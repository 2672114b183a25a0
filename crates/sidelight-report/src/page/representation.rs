//! Rows as the model sees them.

use std::collections::HashMap;

use maud::{Markup, html};
use sidelight::ProjectedRow;
use sidelight::unstable::natural_order;

use super::parts;
use crate::chart::{COLOURS, Dot, OTHER, Scatter, colour, shade};
use crate::text::{counted, figure};

const MAX_ROWS: usize = 3000;

/// The commonest classes, as many as there are colours, in their natural order.
fn coloured_classes(rows: &[ProjectedRow]) -> Vec<&str> {
    let mut counts = HashMap::<&str, usize>::new();
    rows.iter()
        .filter_map(|row| row.class.as_deref())
        .for_each(|class| *counts.entry(class).or_default() += 1);
    let mut classes: Vec<_> = counts.keys().copied().collect();
    classes.sort_by_key(|&class| (std::cmp::Reverse(counts[class]), class));
    classes.truncate(COLOURS.len());
    classes.sort_by(|a, b| natural_order(a, b));
    classes
}

pub fn card(rows: &[ProjectedRow]) -> Markup {
    let rows = &rows[..rows.len().min(MAX_ROWS)];
    if rows.is_empty() {
        return html! {};
    }
    let classes = coloured_classes(rows);
    // Shades follow rank, so that one extreme value does not wash out the rest.
    let mut values: Vec<f64> = rows.iter().filter_map(|row| row.value).collect();
    values.sort_by(f64::total_cmp);
    let colour_of = |row: &ProjectedRow| match (&row.class, row.value) {
        (None, Some(value)) => {
            shade(values.partition_point(|&other| other < value) as f64 / values.len() as f64)
        }
        (class, _) => {
            classes.iter().position(|&known| Some(known) == class.as_deref()).map_or(OTHER, colour).into()
        }
    };
    let dot = |row: &ProjectedRow| Dot {
        position: [row.x, row.y],
        colour: colour_of(row),
        marked: row.labelled,
        label: None,
        hint: None,
        link: None,
    };
    let dots: Vec<_> = rows.iter().map(dot).collect();
    let mut key: Vec<_> =
        classes.iter().zip(COLOURS).map(|(&class, colour)| (class.into(), colour.into())).collect();
    key.extend(dots.iter().any(|dot| dot.colour == OTHER).then(|| ("other classes".into(), OTHER.into())));
    if let Some(last) = values.len().checked_sub(1) {
        key.extend(
            [0.0, 0.25, 0.5, 0.75, 1.0]
                .map(|rank| (figure(values[(rank * last as f64) as usize]), shade(rank))),
        );
    }
    let note = format!(
        "The plot shows {} on the first two principal components, coloured by label or prediction.",
        counted(rows.len(), "row")
    );
    let chart = Scatter { description: "rows in the model's representation", dots, key, ringed: "labelled" };
    parts::card("The representation", &note, chart.markup())
}
