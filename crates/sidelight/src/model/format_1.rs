//! The migration from format 1, which lacks some fields and draws the map of tasks in another way.

use serde::Deserialize;

use super::{Model, SideModel, SideOptions};
use crate::store::Unpacked;
use crate::tasks::{MAP_TASKS, blank_map, fit_map, place_on};
use crate::{Result, Run, TaskModel};

/// The fields that today's types no longer read.
#[derive(Deserialize)]
struct Replaced {
    tasks: Option<ReplacedInTasks>,
}

#[derive(Deserialize)]
struct ReplacedInTasks {
    /// The names of the columns of tasks and of labels.
    columns: [Option<String>; 2],
}

/// The checked model that a file of format 1 holds.
pub fn migrate(file: Unpacked<'_>) -> Result<Model> {
    let replaced: Replaced = file.peek()?;
    match file.read()? {
        Model::Side(model) => side(model).map(Model::Side),
        Model::Tasks(mut model) => {
            [model.columns.task, model.columns.label] =
                replaced.tasks.map(|old| old.columns).unwrap_or_default();
            tasks(model).map(Model::Tasks)
        }
    }
}

/// Only the recipe was kept. After a search, that is the options with the blend that it chose.
fn side(model: SideModel) -> Result<SideModel> {
    model.check()?;
    let blend = model.recipe.blend.clone().filter(|_| model.search.is_none());
    Ok(SideModel { options: SideOptions { blend, ..model.recipe.clone() }, ..model })
}

fn tasks(mut model: TaskModel) -> Result<TaskModel> {
    let ids = model.assignments().tasks().to_vec();
    model.served.kept.without_row_ids(ids.len());
    model.tutor.sources.map = blank_map(model.tutor.sources.comparison.width());
    model.check()?;
    // An encoder that side data gave had seen that of every task.
    if model.tutor.reader.leading < model.tutor.reader.width() {
        model.tutor.reader.side_tasks = ids.clone();
    }
    let comparison = &model.tutor.sources.comparison;
    let summary = |id: &String| model.recall(id).map(|task| comparison.summary_of(&task));
    let sample: Vec<_> = ids.iter().step_by(ids.len().div_ceil(MAP_TASKS)).filter_map(summary).collect();
    let map = fit_map(comparison, &sample, &Run::new())?;
    let places: Vec<_> = ids.iter().filter_map(summary).map(|summary| place_on(&map, &summary)).collect();
    places.into_iter().enumerate().for_each(|(task, place)| model.served.assignments.move_to(task, place));
    model.tutor.sources.map = map;
    Ok(model)
}
