//! The sampled tasks as seen by encoders that have not had the side data of some folds.

use super::ground::Ground;
use super::sample::Sample;
use super::scene::Scene;
use super::search::Stage;
use super::side_encoder::SideEncoder;
use super::teach::{Size, Start};
use super::workshop::Workshop;
use crate::linear::map_blocks;
use crate::tasks::Reader;
use crate::{Result, Run, TaskOptions};

/// The folds share this many encoders, each of which keeps two thirds of their side data. It is what the search
/// for side models affords where it must train a costly network for each fold.
const ENCODERS: usize = 3;

/// Some folds, with the tasks read, compared and centred anew.
pub struct FoldView {
    reader: Reader,
    sample: Sample,
    scene: Scene,
    ground: Ground,
}

impl FoldView {
    /// Views that hold each fold of `ground` once; none if `reader` has seen no side data of what any fold scores.
    pub fn all(
        (reader, sample): (&Reader, &Sample),
        ground: &Ground,
        size: Size,
        options: &TaskOptions,
        start: Start<'_>,
        run: &Run,
    ) -> Result<Vec<Self>> {
        let Some(side) = start.side else { return Ok(Vec::new()) };
        let count = ground.folds.min(ENCODERS);
        let blinded = |view: usize| {
            let tested = ground.tested.iter().filter(|tested| tested.fold % count == view);
            if ground.by_task {
                return side.hiding_tasks(tested.map(|tested| sample.tasks[tested.piece].id.as_str()));
            }
            let rows = tested.flat_map(|tested| ground.pieces[tested.piece].inputs.iter_rows());
            side.hiding_rows(&sample.tasks[0].id, rows.map(|row| &row[reader.leading..]))
        };
        let encoders: Vec<Option<SideEncoder>> = (0..count).map(blinded).collect();
        if encoders.iter().all(Option::is_none) {
            return Ok(Vec::new());
        }
        run.report("training an encoder for each fold", 0, 1)?;
        let view = |view: usize| {
            let own = encoders[view].as_ref().unwrap_or(side).for_fold(reader)?;
            let sample = sample.read_again(reader, &own)?;
            let scene = Scene::new(&own, &sample, size, options, start, &run.silenced())?;
            let ground = Ground::new(&sample.labelled(), &vec![true; sample.sources], &own, options, run)?;
            Ok(Self { reader: own, sample, scene, ground: ground.every_nth_fold(view, count) })
        };
        map_blocks(count, 1, |at| view(at.start)).into_iter().collect()
    }

    /// Its folds, ready for a search.
    pub fn stage(&self) -> Stage<'_> {
        let Self { reader, sample, scene, ground } = self;
        let workshop = Workshop::new(reader, &scene.centring, sample, ground.pieces.clone(), ground.learner);
        Stage { workshop, ground, scene }
    }
}
