//! The labels that a fit doubts most, in words.

use sidelight::Labels;
use sidelight::unstable::AnyModel;
use sidelight::unstable::cell::quoted;
use sidelight_report::text::figure;

use crate::input::RowReader;

/// The labels that are named for each target.
const NAMED: usize = 5;

/// The label at this `place` as a person would type it.
pub fn spelled(labels: &Labels, place: usize) -> String {
    match labels {
        Labels::Classes(classes) => classes.get(place).unwrap_or_default().into(),
        Labels::Numbers(numbers) => figure(numbers[place]),
        _ => unreachable!("labels are classes or numbers"),
    }
}

/// Names the worst labels of the `table` that these models have just been fitted on, if any are notable.
pub fn in_words(all: &AnyModel, table: &RowReader) -> Option<String> {
    let mut lines = String::new();
    for (target, model) in all.models().iter().enumerate() {
        // A model that held out no labels doubts none.
        let Ok(suspects) = model.suspect_labels() else { continue };
        let of_target =
            all.names().map_or(String::new(), |names| format!(", target {}", quoted(&names[target])));
        let line = |place: usize| {
            let likelier = spelled(&suspects.suggested, place);
            let likelier =
                if model.classes().is_some() { quoted(&likelier) } else { format!("about {likelier}") };
            let place = table.place_of_label(target, suspects.rows[place])?;
            Some(format!("  {place}{of_target}: {likelier} is likelier\n"))
        };
        let notable = (0..suspects.rows.len()).filter(|&place| suspects.is_notable[place]);
        lines.extend(notable.filter_map(line).take(NAMED));
    }
    let heading = "These labels disagree most with a prediction that was made without them, and may deserve a second look:";
    (!lines.is_empty()).then(|| format!("{heading}\n{lines}"))
}
