//! What is fitted, as plain data: the map from encoded rows to scores that a model saves, exports and evaluates.

mod batch;

mod task_heads;

use serde::{Deserialize, Serialize};

pub use batch::{Batch, ScoredRows};

pub use task_heads::{NoTasks, RowTasks, head_to_run, run_to_head};

use crate::Result;
use crate::encoder::FittedEncoder;
pub use crate::likelihood::Calibration;
use crate::linear::Affine;
use crate::store::check_part;

/// Scores for each row. A model lists its encoders, and a predictor refers to them by index, so that predictors
/// which read the same encoder share one pass through it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Predictor {
    /// `head(encoder(x))`. With a kernel encoder this is a kernel machine, and with a network its last layer.
    Linear { encoder: usize, head: Affine },
    /// `head(map(encoder(x)))`, where the map is its own: trees, a process's kernel, or a caller's estimator.
    Nonlinear { encoder: usize, map: FittedEncoder, head: Affine },
    /// As `Linear`, with the head that `table` holds for the row's task. A task that has none gets `fallback`, or else 0.
    PerTask { encoder: usize, table: usize, fallback: Option<Affine> },
    /// A predictor of the rows less their task's shift.
    Centred(Box<Self>),
    /// A weighted sum.
    Ensemble(Vec<Weighted>),
    /// Scores turned into logits, by [one of these calibrations](Self::calibration).
    Calibrated {
        predictor: Box<Self>,
        calibration: Calibration,
        with_own_labels: Option<Calibration>,
        without_levels: Option<Calibration>,
    },
}

/// One member of an ensemble.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Weighted {
    pub weight: f32,
    pub predictor: Predictor,
}

/// What a predictor in a file must fit.
pub struct Shapes<'a> {
    /// The width of each encoder.
    pub encoders: &'a [usize],
    /// The number of tables of tasks' heads.
    pub tables: usize,
    /// The scores that each head gives.
    pub scores: usize,
}

impl Predictor {
    /// `self`, with the same calibration for every row.
    pub fn calibrated(self, calibration: Calibration) -> Self {
        Self::Calibrated { predictor: self.into(), calibration, with_own_labels: None, without_levels: None }
    }

    /// Its calibration for the task of this `row`, if it is calibrated. Scores say more of a task that has labels of its own,
    /// and less of one that lacks the effect of some level.
    pub fn calibration(&self, tasks: &dyn RowTasks, row: usize) -> Option<&Calibration> {
        let Self::Calibrated { calibration, with_own_labels, without_levels, .. } = self else { return None };
        let with_own_labels = with_own_labels.as_ref().filter(|_| tasks.has_labels(row));
        let without_levels = without_levels.as_ref().filter(|_| tasks.lacks_level(row));
        Some(with_own_labels.or(without_levels).unwrap_or(calibration))
    }

    /// `self`, centred within each task if `centred`.
    pub fn centred_if(self, centred: bool) -> Self {
        if centred { Self::Centred(self.into()) } else { self }
    }

    /// The predictor under its calibration.
    pub fn uncalibrated(&self) -> &Self {
        if let Self::Calibrated { predictor, .. } = self { predictor } else { self }
    }

    /// The predictors that it is made of.
    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Linear { .. } | Self::Nonlinear { .. } | Self::PerTask { .. } => Vec::new(),
            Self::Centred(predictor) | Self::Calibrated { predictor, .. } => vec![predictor],
            Self::Ensemble(members) => members.iter().map(|member| &member.predictor).collect(),
        }
    }

    /// Calls `change` with the encoder's index and the head of each part.
    pub fn for_each_head(&mut self, change: &mut dyn FnMut(&mut usize, &mut Affine)) {
        match self {
            Self::Linear { encoder, head } | Self::Nonlinear { encoder, head, .. } => change(encoder, head),
            Self::PerTask { encoder, fallback, .. } => {
                fallback.iter_mut().for_each(|head| change(encoder, head))
            }
            Self::Centred(predictor) | Self::Calibrated { predictor, .. } => predictor.for_each_head(change),
            Self::Ensemble(members) => {
                members.iter_mut().for_each(|member| member.predictor.for_each_head(change))
            }
        }
    }

    /// Its parts that have a head, each with its factor in the scores. Calibrations' offsets are left out.
    fn terms(&self, factor: f32) -> Vec<(f32, &Self)> {
        match self {
            Self::Linear { .. } | Self::Nonlinear { .. } => vec![(factor, self)],
            Self::Ensemble(members) => {
                members.iter().flat_map(|member| member.predictor.terms(factor * member.weight)).collect()
            }
            Self::Calibrated { predictor, calibration, .. } => {
                predictor.terms(factor * calibration.inverse_temperature)
            }
            Self::PerTask { .. } | Self::Centred(_) => Vec::new(),
        }
    }

    /// For each encoder that its linear parts read, the one head that they add up to, calibrations' offsets aside.
    pub fn heads_by_encoder(&self) -> Vec<(usize, Affine)> {
        let mut sums: Vec<(usize, Affine)> = Vec::new();
        for (factor, term) in self.terms(1.0) {
            let Self::Linear { encoder, head } = term else { continue };
            match sums.iter_mut().find(|(known, _)| known == encoder) {
                Some((_, sum)) => sum.add_scaled(factor, head),
                None => sums.push((*encoder, scaled(head, factor))),
            }
        }
        sums
    }

    /// The scores of its parts side by side, with the linear ones of each of the `encoders` as one. Their sum is its own, calibrations'
    /// offsets aside.
    pub fn scores_of_parts(&self, encoders: &[&FittedEncoder]) -> FittedEncoder {
        let mut parts = vec![Vec::new(); encoders.len()];
        self.heads_by_encoder()
            .into_iter()
            .for_each(|(encoder, head)| parts[encoder].push(FittedEncoder::Affine(head)));
        for (factor, term) in self.terms(1.0) {
            if let Self::Nonlinear { encoder, map, head } = term {
                parts[*encoder].push(map.clone().then(FittedEncoder::Affine(scaled(head, factor))));
            }
        }
        let joined = |(&encoder, mut own): (&&FittedEncoder, Vec<FittedEncoder>)| {
            let own = if own.len() > 1 { Some(FittedEncoder::Beside(own)) } else { own.pop() };
            own.map(|own| encoder.clone().then(own))
        };
        FittedEncoder::Beside(encoders.iter().zip(parts).filter_map(joined).collect())
    }

    /// The encoder and the map of each nonlinear part.
    pub fn maps(&self) -> Vec<(usize, &FittedEncoder)> {
        match self {
            Self::Nonlinear { encoder, map, .. } => vec![(*encoder, map)],
            _ => self.children().into_iter().flat_map(Self::maps).collect(),
        }
    }

    /// The encoder whose features the heads in `table` weigh, for each part that reads that table.
    pub fn readers_of(&self, table: usize) -> Vec<usize> {
        match self {
            Self::PerTask { encoder, table: own, .. } if *own == table => vec![*encoder],
            _ => self.children().into_iter().flat_map(|child| child.readers_of(table)).collect(),
        }
    }

    /// Checks a predictor read from a file, and returns the number of its outputs.
    pub fn check(&self, shapes: &Shapes<'_>) -> Result<usize> {
        let valid = |is_valid: bool| check_part(is_valid, "predictors");
        let check_head = |encoder: usize, head: Option<&Affine>| {
            valid(
                encoder < shapes.encoders.len() && head.is_none_or(|head| head.outputs() == shapes.scores),
            )?;
            head.map_or(Ok(()), |head| head.check(shapes.encoders[encoder])).map(|()| shapes.scores)
        };
        match self {
            Self::Linear { encoder, head } => check_head(*encoder, Some(head)),
            Self::Nonlinear { encoder, map, head } => {
                check_head(*encoder, None)?;
                map.check(shapes.encoders[*encoder])?;
                head.check(map.width())?;
                valid(head.outputs() == shapes.scores).map(|()| shapes.scores)
            }
            Self::PerTask { encoder, table, fallback } => {
                valid(*table < shapes.tables)?;
                check_head(*encoder, fallback.as_ref())
            }
            Self::Centred(predictor) => predictor.check(shapes),
            Self::Ensemble(members) => {
                valid(!members.is_empty())?;
                for Weighted { weight, predictor } in members {
                    valid(weight.is_finite() && predictor.check(shapes)? == shapes.scores)?;
                }
                Ok(shapes.scores)
            }
            Self::Calibrated { predictor, calibration, with_own_labels, without_levels } => {
                let (scores, outputs) = (predictor.check(shapes)?, calibration.offsets.len());
                let fits = |one: &Calibration| one.offsets.len() == outputs && one.is_valid_for(scores);
                valid(fits(calibration) && with_own_labels.iter().chain(without_levels).all(fits))
                    .map(|()| outputs)
            }
        }
    }
}

fn scaled(head: &Affine, factor: f32) -> Affine {
    let mut head = head.clone();
    head.scale(factor);
    head
}
