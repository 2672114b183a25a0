//! Gives any task its weights on the sources and its heads, from its own rows alone.

use serde::{Deserialize, Serialize};

use super::{KeptSources, SharedModel, SourceFeatures, TaskModels, TaskState};
use crate::linear::map_blocks;
use crate::predictor::head_to_run;
use crate::store::Ragged;
use crate::tasks::{
    Assignments, Comparison, DEFAULT_OWN_PENALTY, Effects, HeadLearner, Labelled, OffsetProblem, PackedTasks,
    Summary, Task, Transfer, place_on,
};
use crate::{Result, Run};

/// The sources' rows, while a fit has them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceRows {
    /// Each one's [`Summary`], as a run.
    summaries: Ragged<f32>,
    labelled: Vec<Labelled>,
}

impl SourceRows {
    pub fn of(sources: &[Task], comparison: &Comparison) -> Self {
        let mut summaries = Ragged::default();
        sources.iter().for_each(|task| summaries.push(comparison.summary_of(task).to_run()));
        Self { summaries, labelled: sources.iter().filter_map(|task| task.labelled.clone()).collect() }
    }

    /// The sources, ready to be compared with.
    pub fn packed(&self, comparison: &Comparison) -> PackedTasks {
        let summary = |source: usize| Summary::from_run(self.summaries.get(source), comparison.width());
        PackedTasks::new(comparison, &(0..self.summaries.len()).map(summary).collect::<Vec<_>>())
    }
}

/// What is worked out once, for every task that is served.
pub struct PreparedSources {
    teachers: Teachers,
    /// The features of the tasks' own offsets. It has no rows.
    pub offsets: SourceFeatures,
}

/// What a task learns from.
enum Teachers {
    /// The sources' rows, in the features of each member that weighs them task by task.
    Rows(PackedTasks, Vec<SourceFeatures>),
    Kept(KeptSources),
}

impl PreparedSources {
    /// The sources, ready to be compared with.
    pub fn packed(&self) -> &PackedTasks {
        match &self.teachers {
            Teachers::Rows(packed, _) => packed,
            Teachers::Kept(kept) => &kept.packed,
        }
    }
}

/// What tasks are served for.
#[derive(Clone, Copy)]
pub enum Stay {
    /// To join a model that will have this many, which keeps their sums.
    Among(usize),
    /// For one call. They keep no sums, and list few sources.
    OneCall,
}

/// Some tasks among the sources.
pub struct Placed {
    /// It has their assignments and totals, and as yet no heads.
    pub models: TaskModels,
    /// For each task, the sources that have weight.
    pub weights: Vec<Vec<(usize, f64)>>,
}

impl SharedModel {
    /// Works out what every call to [`serve`](Self::serve) needs, from the sources' rows.
    pub fn prepare(&self, sources: &SourceRows, run: &Run) -> Result<PreparedSources> {
        let for_members = |(id, labelled): (&String, &Labelled)| self.for_members(id, labelled);
        let labelled =
            self.sources.ids.iter().zip(&sources.labelled).map(for_members).collect::<Result<Vec<_>>>()?;
        let labelled = Labelled::faded(labelled, self.blend.half_life);
        let bases = self.table_bases();
        let mut features = Vec::new();
        for &basis in &bases[..bases.len() - 1] {
            let own = SourceFeatures::new(self.bases[basis].clone(), &self.centring, &labelled, &[], run)?;
            if self.learner == HeadLearner::Ridge {
                own.keep_moments(run)?;
            }
            features.push(own);
        }
        self.with_teachers(Teachers::Rows(sources.packed(&self.sources.comparison), features), run)
    }

    /// The same from what `models` keep of the sources.
    pub fn prepare_without_rows(&self, models: &TaskModels, run: &Run) -> Result<PreparedSources> {
        self.with_teachers(Teachers::Kept(KeptSources::new(self, models)?), run)
    }

    fn with_teachers(&self, teachers: Teachers, run: &Run) -> Result<PreparedSources> {
        let offsets = SourceFeatures::new(self.offset_basis().clone(), &self.centring, &[], &[], run)?;
        Ok(PreparedSources { teachers, offsets })
    }

    /// The summary of a task, from what is kept of it.
    pub fn kept_summary(&self, state: &TaskState) -> Summary {
        self.sources.kept_summary(&state.kept, state.counts.rows, self.reader.max_rows)
    }

    /// Weighs the `packed` sources for each of `tasks`, which have these `summaries` and are some of `total`.
    pub fn place(
        &self,
        packed: &PackedTasks,
        tasks: &[Task],
        summaries: &[Summary],
        total: usize,
        run: &Run,
    ) -> Result<Placed> {
        let discrepancies = self.sources.compare(packed, tasks, summaries, run)?;
        let mut models = TaskModels::default();
        let mut weights = Vec::with_capacity(tasks.len());
        models.totals = self.sources.place(&discrepancies, |place, placement| {
            let task = &tasks[place];
            let position = place_on(&self.sources.map, &summaries[place]);
            models.assignments.push(
                &task.id,
                task.counts(),
                &placement,
                position,
                Assignments::listed(total),
            );
            weights.push(placement.weights.to_vec());
        });
        Ok(Placed { models, weights })
    }

    /// Finds the sources and the heads of each of `tasks`.
    pub fn serve(
        &self,
        sources: &PreparedSources,
        tasks: &[Task],
        stay: Stay,
        run: &Run,
    ) -> Result<TaskModels> {
        let summaries = self.sources.comparison.summaries_of(tasks);
        let total = if let Stay::Among(total) = stay { total } else { usize::MAX };
        let Placed { mut models, weights } = self.place(sources.packed(), tasks, &summaries, total, run)?;
        let state_of = |place: usize| {
            let mut state = self.served_state(&tasks[place], &weights[place], sources, run)?;
            if let Stay::Among(_) = stay {
                self.sum_inputs(&mut state.kept, &tasks[place]);
            }
            Ok(state)
        };
        for block in map_blocks(tasks.len(), 8, |block| block.map(state_of).collect::<Result<Vec<_>>>()) {
            block?.iter().for_each(|state| models.push(state));
        }
        Ok(models)
    }

    fn served_state(
        &self,
        task: &Task,
        weights: &[(usize, f64)],
        sources: &PreparedSources,
        run: &Run,
    ) -> Result<TaskState> {
        let mut state = self.blank_state(task);
        match &sources.teachers {
            Teachers::Kept(kept) => kept.teach(self, &mut state, weights)?,
            Teachers::Rows(_, tables) => {
                let members = self.blend.members.iter().filter(|member| member.is_individual());
                for ((member, features), run_of_head) in members.zip(tables).zip(&mut state.heads) {
                    let head = features.fit(weights, self.learner, &[member.penalty], run)?.remove(0);
                    *run_of_head = head_to_run(&features.unwhiten(head));
                }
            }
        }
        if let Some(labelled) = &task.labelled {
            let is_source = self.sources.position(&task.id).is_some();
            self.sum_labels(&mut state, labelled, is_source)?;
            // The labels of a task that is no source reach its model only through an effect, unless all members pool.
            let is_left_out =
                !is_source && self.blend.members.iter().any(|member| member.transfer != Transfer::Pooled);
            if let Some(effects) = self.effects(is_left_out) {
                self.fit_effect(&mut state, labelled, &effects, &sources.offsets)?;
            }
        }
        Ok(state)
    }

    /// The effects that the blend gives a labelled task, or else the default ones if it `needs_one`.
    pub fn effects(&self, needs_one: bool) -> Option<Effects> {
        let penalty = self.blend.own_penalty.or(needs_one.then_some(DEFAULT_OWN_PENALTY));
        let fixed = || penalty.map(|penalty| Effects::of_penalty(self.blend.offset_features(), penalty));
        self.blend.effects.clone().or_else(fixed)
    }

    /// Adds to the task's offset the effect from its first `labelled` rows.
    pub fn fit_effect(
        &self,
        state: &mut TaskState,
        labelled: &Labelled,
        effects: &Effects,
        offsets: &SourceFeatures,
    ) -> Result<()> {
        // The slopes from one label would be that row's features.
        let effects =
            if labelled.count == 1 && !self.retain_rows { &effects.of_level_alone() } else { effects };
        let rows = self.labelled_offset_rows(state, labelled)?;
        let whitened = offsets.whiten(&rows.features);
        let problem =
            OffsetProblem { features: &whitened, spread: offsets.basis.spread, scores: &rows.scores };
        let effect = effects.fit(problem, labelled, self.learner)?;
        state.add_to_offset(&offsets.unwhiten(effect.offset));
        self.sum_effect(state, &rows.features, effect.weights);
        Ok(())
    }
}
