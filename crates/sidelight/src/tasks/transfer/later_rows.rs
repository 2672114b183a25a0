//! Adds rows to a task of a model whose earlier rows are gone.

use super::{SharedModel, SourceFeatures, TaskState};
use crate::Result;
use crate::linear::{dot, mean_row};
use crate::tasks::{Counts, EarlierLabels, EffectSums, Effects, Labelled, LaterLabels, Task};

/// The rows on which a task's level is held in place. For linear members, one would do.
const STEADYING_ROWS: usize = 64;

impl SharedModel {
    /// Adds the rows of `arrival` to the size and the mean of a task that it knows.
    pub fn count_rows(&self, state: &mut TaskState, arrival: &Task) -> Result<()> {
        let sample = arrival.rows().head(STEADYING_ROWS);
        let is_centred = self.bases.iter().any(|basis| basis.features.centred);
        let before =
            (is_centred && state.has_effect()).then(|| self.offset_rows(state, &sample)).transpose()?;
        let level = state.level().merged(&arrival.level);
        state.counts = Counts { rows: level.rows, labels: state.counts.labels + arrival.labels };
        state.kept.mean = self.centring.rounded(level.rows, &level.mean).collect();

        // The task's labels have settled its level, so the intercept takes back what a new centring moves.
        if let Some(mut before) = before {
            before.scores.add_scaled(-1.0, &self.offset_rows(state, &sample)?.scores);
            self.add_to_intercepts(state, mean_row(&before.scores, None));
        }
        Ok(())
    }

    /// Adds `labelled` rows, which have been counted, to the task's effect. Any earlier labels had this `latest` time.
    pub fn add_to_effect(
        &self,
        state: &mut TaskState,
        labelled: &Labelled,
        latest: f64,
        effects: &Effects,
        offsets: &SourceFeatures,
    ) -> Result<()> {
        let basis = &offsets.basis;
        let centre = state.mean_row();
        let placed = basis.place(&centre, &self.centring, &state.level())?;
        let mean = basis.kernel().is_none().then(|| placed.values());
        let mut effects = effects.clone();
        // Where no task could be left out, nothing shows how far the shared predictor errs away from its rows. Each of
        // its slopes is then taken to be off by about the noise, which adds the task's squared distance to the variance.
        if let (Some(mean), None) = (mean, self.blend.record) {
            effects.level += f64::from(dot(mean, mean));
        }

        let earlier_labels = state.counts.labels.saturating_sub(labelled.count);
        let sums = match state.kept.labels.as_ref().and_then(|labels| labels.effect.clone()) {
            Some(sums) => sums,
            // Its earlier labels went into the members alone, which left nothing of them for an effect.
            None if earlier_labels > 0 && self.sources.position(&state.id).is_some() => EffectSums {
                weight: earlier_labels as f64,
                level_variance: effects.level,
                has_slopes: false,
                residual: vec![0.0; self.reader.scores()],
            },
            None => return self.fit_effect(state, labelled, &effects, offsets),
        };
        // The first slopes from one label would be that row's features.
        if labelled.count == 1 && !sums.has_slopes {
            effects = effects.of_level_alone();
        }
        let rows = self.labelled_offset_rows(state, labelled)?;
        let offset = state.offset(basis.width(), self.reader.scores());
        let features = state.kept.tables.last().and_then(Option::as_ref);
        let earlier = EarlierLabels { sums: &sums, latest, offset: &offset, features, mean };
        let later = LaterLabels { labelled, features: &rows.features, scores: &rows.scores };
        let (change, weighed) = effects.update(&earlier, &later, offsets, self.learner)?;
        state.add_to_offset(&change);
        self.sum_effect(state, &rows.features, weighed);
        Ok(())
    }
}
