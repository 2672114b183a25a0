//! What a model of many tasks is fitted on.

use crate::data::{Preprocessor, Scaling, Statistics};
use crate::encoder::FittedEncoder;
use crate::error::ensure;
use crate::fit::search::pattern_for_one_network;
use crate::fit::side::{Coded, learn_encoder};
use crate::linear::{Affine, default_gamma};
use crate::matrix::Matrix;
use crate::tasks::{Reader, Shard};
use crate::{Categories, ClassWeight, Labels, Pattern, Result, Run, SideData, SideModel, SideOptions, Table};

/// The most rows from which side data shapes the representation.
const SIDE_ROWS: usize = 40_000;

/// Rows of many tasks, in any order. A task may be fully, partly or not labelled.
#[derive(Debug, Clone, Copy)]
pub struct TaskData<'a> {
    pub(crate) inputs: &'a Table<'a>,
    pub(crate) task: Option<&'a Categories>,
    pub(crate) labels: Option<&'a Labels>,
    pub(crate) side: Option<&'a Table<'a>>,
    pub(crate) encoder: Option<&'a SideModel>,
}

impl<'a> TaskData<'a> {
    /// The inputs. Until [`task`](Self::task) says otherwise, they are all one task.
    pub fn new(inputs: &'a Table<'a>) -> Self {
        Self { inputs, task: None, labels: None, side: None, encoder: None }
    }

    /// Each row's task.
    pub fn task(self, task: impl Into<Option<&'a Categories>>) -> Self {
        Self { task: task.into(), ..self }
    }

    /// What is to be predicted.
    pub fn labels(self, labels: impl Into<Option<&'a Labels>>) -> Self {
        Self { labels: labels.into(), ..self }
    }

    /// Columns that exist at training time only. A representation is learned from them, over all tasks.
    pub fn side(self, side: impl Into<Option<&'a Table<'a>>>) -> Self {
        Self { side: side.into(), ..self }
    }

    /// A fitted side model, in whose representation tasks are compared and their models fitted.
    pub fn encoder(self, encoder: impl Into<Option<&'a SideModel>>) -> Self {
        Self { encoder: encoder.into(), ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let rows = self.inputs.rows();
        let lengths = [
            ("the labels have", self.labels.map(Labels::len)),
            ("the side data has", self.side.map(Table::rows)),
        ];
        for (what, length) in lengths {
            let length = length.unwrap_or(rows);
            ensure!(
                length == rows,
                Input,
                "{what} {length} rows but the inputs have {rows}; give one for each row"
            );
        }
        ensure!(
            self.side.is_none() || self.encoder.is_none(),
            Options,
            "side data would train an encoder, but a fitted one is given; leave out one of them"
        );
        Ok(())
    }

    /// The rows, task by task. They follow `first_row` others.
    #[doc(hidden)]
    pub fn open<'b>(&'b self, reader: &'b Reader, first_row: usize) -> Result<Shard<'b>> {
        self.check()?;
        reader.open(self.inputs, self.task, self.labels, first_row)
    }

    /// How rows are read, if an encoder or side data decides that.
    pub(crate) fn reader(
        &self,
        pattern: Option<&[Pattern]>,
        classes: Option<usize>,
        run: &Run,
    ) -> Result<Option<Reader>> {
        self.check()?;
        match (self.encoder, self.side) {
            (Some(model), _) => Ok(Some(reader_of(model, run))),
            (None, Some(side)) if pattern != Some(&[]) => {
                self.learn_from(side, pattern, classes, run).map(Some)
            }
            _ => {
                let wanted = pattern.is_some_and(|patterns| !patterns.is_empty());
                ensure!(!wanted, Options, "a pattern needs side data; give some, or leave the pattern out");
                Ok(None)
            }
        }
    }

    /// The representation that side data gives, and beside it the inputs, so that a search can tell whether it helps.
    fn learn_from(
        &self,
        side: &Table<'_>,
        pattern: Option<&[Pattern]>,
        classes: Option<usize>,
        run: &Run,
    ) -> Result<Reader> {
        let by_labels =
            pattern.into_iter().flatten().find(|pattern| pattern.makes_labels() || pattern.needs_labels());
        if let Some(name) = by_labels.map(Pattern::name) {
            let problem = format!("{name} learns from labels, but tasks share an encoder that has seen none");
            return Err(crate::Error::Options(format!("{problem}; use, say, multi-task or direct")));
        }
        Statistics::of(side)?;
        let mut rows = run.random("side rows").sample(side.rows(), SIDE_ROWS);
        rows.sort_unstable();
        Statistics::of(self.inputs)?;
        let (inputs, side) = (self.inputs.take_rows(&rows), side.take_rows(&rows));
        let coded = Coded::new(&SideData::new(&inputs).side(&side), &ClassWeight::Uniform, run)?;
        let problem = coded.problem();
        let pattern = pattern.map_or_else(|| vec![pattern_for_one_network(&problem, classes)], <[_]>::to_vec);
        let options = SideOptions { pattern: Some(pattern), ..SideOptions::default() };
        let encoder = learn_encoder(&problem, &options, run)?.0.encoder;
        let (leading, width) = (encoder.width(), problem.features.columns());
        // Both halves get the same total variance.
        let scale =
            (default_gamma(&encoder.transform(&problem.features)?) / default_gamma(&problem.features)).sqrt();
        let scaling = Matrix::from_fn(leading, leading, |i, j| scale * f32::from(i == j));
        let encoder = encoder.then(FittedEncoder::Affine(Affine::new(scaling, vec![0.0; leading])));
        let both = FittedEncoder::Beside(vec![encoder, FittedEncoder::Identity(width)]);
        Ok(Reader { leading, ..Reader::new(coded.preprocessor.clone(), both, run) })
    }
}

/// Reads rows as a fitted side model does.
pub fn reader_of(model: &SideModel, run: &Run) -> Reader {
    Reader::new(model.preprocessor.clone(), model.encoder.clone(), run)
}

/// Reads the columns themselves.
pub fn plain_reader(statistics: &Statistics, run: &Run) -> Result<Reader> {
    let preprocessor = Preprocessor::from_statistics(statistics, Scaling::Inputs, run)?;
    let identity = FittedEncoder::Identity(preprocessor.width());
    Ok(Reader::new(preprocessor, identity, run))
}
