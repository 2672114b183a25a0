//! The job with many tasks: the circle, as devices of which a few can be labelled.

use sidelight::{Adapt, Result, Run, TaskOptions, Transfer};

use super::{Show, Step};
use crate::circle::Sample;

const DEVICES: usize = 120;
const LABELLED: usize = 15;
/// The new devices' mean readings. Those of the others are at most 5 in size.
const NEWCOMERS: [[f64; 2]; 3] = [[3.0, 2.0], [-2.0, 4.0], [12.0, -9.0]];
const ROWS: usize = 100;

/// Chooses tasks, gives each task its model, and admits newcomers.
pub fn many_tasks(show: Show<'_>, run: &Run) -> Result<()> {
    let story = format!(
        "{DEVICES} devices have {ROWS} readings each and no labels. Each follows a rule of its own, and we can afford to \
         label {LABELLED}."
    );
    show(Step::new("Many tasks", "", story))?;
    let [train, test] = Sample::draw(DEVICES, ROWS, run);

    let chosen = train.choose(LABELLED, Transfer::Weighted, run)?;
    let first: Vec<String> = chosen[..5].iter().map(usize::to_string).collect();
    let text = format!("Label the devices {} and {} more.", first.join(", "), LABELLED - first.len());
    show(Step::new("1. Choose the tasks to label", "select --task", text))?;

    let (usual, mut pooled) = (TaskOptions::default(), TaskOptions::default());
    (pooled.transfer, pooled.adapt) = (Transfer::Pooled, Adapt::None);
    let (model, pooled) = (train.fit(&chosen, &usual, run)?, train.fit(&chosen, &pooled, run)?);
    let scores = [
        ("one pooled model", test.accuracy(&pooled, run)?),
        ("a model for each", test.accuracy(&model, run)?),
    ];
    let step = Step::new("2. Fit", "fit --task", "The accuracy on new readings of all devices:");
    show(step.with_figures(scores.map(|(name, score)| (name, format!("{:.1}%", 100.0 * score)))))?;

    let decisions =
        Sample::new(&NEWCOMERS, ROWS, &mut run.random("newcomers")).admit(DEVICES, &model, run)?;
    let text = "Three devices are added, the last unlike all others. Which need labels of their own?";
    let figures = decisions.iter().map(|one| (format!("device {}", one.task), one.decision.to_string()));
    show(Step::new("3. Admit newcomers", "admit", text).with_figures(figures))
}
