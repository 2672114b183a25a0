//! The encoder that side data gives to many tasks, trained without the side data of rows that will be scored.
//!
//! An encoder that has seen a row's side data can give its label away, and one that has seen a task's can
//! give away the task's level. Where the labelled tasks are a small part of the table, one encoder that has
//! seen none of them serves the model and every fold. Otherwise the folds get encoders of their own.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use crate::data::{Categories, ContentSample};
use crate::encoder::FittedEncoder;
use crate::features::{Preprocessor, prepare_side};
use crate::linear::{Affine, default_gamma};
use crate::matrix::Matrix;
use crate::search::candidates::pattern_for_one_network;
use crate::search::{Options, learn_encoder};
use crate::side::{Pattern, Problem, SparseMap, kinds};
use crate::tasks::Reader;
use crate::{Error, Result, Run};

/// Trains the encoder without the side data of some rows.
#[derive(Clone)]
pub struct SideEncoder {
    rows: Arc<SideRows>,
    hidden: Vec<bool>,
}

/// The rows that encoders learn from.
struct SideRows {
    preprocessor: Preprocessor,
    problem: Problem<'static>,
    /// The regression of the side data on the sparse view. There is one only if it has seen no labelled task.
    direct: Option<SparseMap>,
    task: Categories,
    options: Options,
    /// The encoders so far, by the rows that were hidden from them.
    trained: Mutex<HashMap<Vec<bool>, FittedEncoder>>,
    run: Run,
}

impl SideEncoder {
    /// The most different rows from which side data shapes the representation.
    pub const MAX_ROWS: usize = 40_000;

    /// Whether this `pattern` can shape it. It sees neither labels nor the order of the rows.
    pub fn can_learn(pattern: &Pattern) -> bool {
        !(pattern.needs_labels() || pattern.pairs_successors())
    }

    /// Learns from a `sample` that has side data. It hides the tasks that `has_labels` if it can spare them, or else the
    /// labelled rows if it can spare those: the heads then learn from representations that are no better than those of
    /// new rows.
    pub fn new(
        sample: &ContentSample,
        preprocessor: Preprocessor,
        has_labels: impl Fn(&str) -> bool,
        options: &Options,
        classes: Option<usize>,
        run: &Run,
    ) -> Result<Self> {
        let ContentSample { rows, copies, .. } = sample;
        let pattern = options.pattern.as_deref();
        let (features, sparse) = preprocessor.views(&rows.inputs, run)?;
        let prepare = |side| prepare_side(side, &Pattern::side_use(pattern, side), &options.pretrained, run);
        let is_automatic = pattern.is_none();
        let mut problem = Problem {
            image: preprocessor.image_shape(),
            sparse: sparse.filter(|_| preprocessor.affords_sparse(1)).map(Cow::Owned),
            side: rows.side.as_ref().map(prepare).transpose()?.map(Cow::Owned),
            weights: Some(copies.iter().map(|&copies| copies as f32).collect()),
            ..Problem::of(Cow::Owned(features))
        };
        let pattern = pattern.map_or_else(|| vec![pattern_for_one_network(&problem, classes)], <[_]>::to_vec);

        let count = problem.rows();
        let choices: [Vec<bool>; 2] = [
            (0..count).map(|row| rows.task.get(row).is_some_and(&has_labels)).collect(),
            (0..count).map(|row| rows.is_labelled(row)).collect(),
        ];
        let mut direct = None;
        if problem.sparse.is_some()
            && (is_automatic || SparseMap::suits(&pattern))
            && problem.can_spare(&choices[0])
        {
            let own = if is_automatic { &kinds::Direct::default().into() } else { &pattern[0] };
            direct = Some(SparseMap::of_side(&problem.unlabelled_hiding(&choices[0]), own, None, run)?);
        }
        problem.sparse = None;
        let hidden = choices.into_iter().find(|hidden| problem.can_spare(hidden));
        let rows = SideRows {
            preprocessor,
            problem,
            direct,
            task: rows.task.clone(),
            options: Options { pattern: Some(pattern), ..options.clone() },
            trained: Mutex::default(),
            run: run.clone(),
        };
        Ok(Self { rows: Arc::new(rows), hidden: hidden.unwrap_or_else(|| vec![false; count]) })
    }

    /// The same without any side data of these tasks; `None` if it sees none as it is.
    pub fn hiding_tasks<'a>(&self, tasks: impl Iterator<Item = &'a str>) -> Option<Self> {
        let tasks = tasks.collect::<HashSet<_>>();
        let ids = &self.rows.task;
        self.hiding(|row| ids.get(row).is_some_and(|id| tasks.contains(id)))
    }

    /// The same without the side data of those rows of `task` that have these features.
    pub fn hiding_rows<'a>(&self, task: &str, features: impl Iterator<Item = &'a [f32]>) -> Option<Self> {
        let features: HashSet<&[u32]> = features.map(bytemuck::cast_slice).collect();
        let SideRows { problem, task: ids, .. } = &*self.rows;
        self.hiding(|row| {
            ids.get(row) == Some(task) && features.contains(bytemuck::cast_slice(problem.features.row(row)))
        })
    }

    /// The same without the side data of any task's rows that have these features.
    pub fn hiding_copies<'a>(&self, features: impl Iterator<Item = &'a [f32]>) -> Option<Self> {
        let features: HashSet<&[u32]> = features.map(bytemuck::cast_slice).collect();
        self.hiding(|row| features.contains(bytemuck::cast_slice(self.rows.problem.features.row(row))))
    }

    fn hiding(&self, more: impl Fn(usize) -> bool) -> Option<Self> {
        let hidden: Vec<bool> =
            self.hidden.iter().enumerate().map(|(row, &hidden)| hidden || more(row)).collect();
        (hidden != self.hidden).then(|| Self { rows: self.rows.clone(), hidden })
    }

    /// Reads the representation, and beside it the features, so that a search can tell whether it helps.
    pub fn reader(&self) -> Result<Reader> {
        let SideRows { preprocessor, run, .. } = &*self.rows;
        let plain = Reader::new(preprocessor.clone(), FittedEncoder::Identity(preprocessor.width()), run);
        let Some(direct) = &self.rows.direct else {
            return Ok(self.beside_features(self.train(run)?, &plain));
        };
        // Few labels can weigh only a few directions well, so the regression gets as much variance as all features have.
        let mut map = direct.on_learned_features();
        let own = FittedEncoder::Columns(0..preprocessor.width());
        map.scale((default_gamma(&self.rows.problem.features) * map.outputs() as f32).sqrt().recip());
        let mut parts = vec![FittedEncoder::Affine(map)];
        // A network on the components of text only repeats the regression, less well.
        if 2 * preprocessor.components() < preprocessor.width() {
            parts.push(own.clone().then(self.train(run)?));
        }
        let mut reader = self.beside_features(FittedEncoder::Beside(parts), &plain);
        if let FittedEncoder::Beside(parts) = &mut reader.encoder {
            parts[1] = own;
        }
        reader.preprocessor.learned = Some(direct.sparse.clone());
        Ok(reader)
    }

    /// `reader`, which another of these gave, with this one's representation. If the rows that are left can teach
    /// nothing, that is a constant.
    pub fn for_fold(&self, reader: &Reader) -> Result<Reader> {
        let width = self.rows.preprocessor.width();
        let encoder = match self.train(&self.rows.run.silenced()) {
            Err(Error::Input(_)) => FittedEncoder::Affine(Affine::new(Matrix::zeros(width, 1), vec![0.0])),
            trained => trained?,
        };
        Ok(self.beside_features(encoder, reader))
    }

    fn beside_features(&self, encoder: FittedEncoder, reader: &Reader) -> Reader {
        let leading = encoder.width();
        let width = self.rows.preprocessor.width();
        let seen: Vec<usize> = (0..self.hidden.len()).filter(|&row| !self.hidden[row]).collect();
        Reader {
            encoder: FittedEncoder::Beside(vec![encoder, FittedEncoder::Identity(width)]),
            leading,
            side_tasks: self.rows.task.take_rows(&seen).levels().to_vec(),
            ..reader.clone()
        }
    }

    /// The encoder, scaled to the total variance of the features.
    fn train(&self, run: &Run) -> Result<FittedEncoder> {
        let SideRows { problem, options, trained, .. } = &*self.rows;
        let trained = || trained.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(encoder) = trained().get(&self.hidden) {
            return Ok(encoder.clone());
        }
        let encoder = learn_encoder(&problem.unlabelled_hiding(&self.hidden), options, run)?.0.encoder;
        let width = encoder.width();
        let features = &problem.features;
        let scale = (default_gamma(&encoder.transform(features)?) / default_gamma(features)).sqrt();
        let scaling = Matrix::from_fn(width, width, |i, j| scale * f32::from(i == j));
        let encoder = encoder.then(FittedEncoder::Affine(Affine::new(scaling, vec![0.0; width])));
        trained().insert(self.hidden.clone(), encoder.clone());
        Ok(encoder)
    }
}
