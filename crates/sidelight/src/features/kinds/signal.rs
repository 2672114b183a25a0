//! A column of signals as features: its [views](SignalViews) side by side, and one mark for a missing signal.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::unused::UnusedCode;
use crate::data::{ArrayCells, Arrays, ColumnType, StepColumns, Table, limits};
use crate::features::export::{gap_marks, or_zero};
use crate::features::gap_mark::{missing_share, write_mark};
use crate::features::moments::INFINITE;
use crate::features::signal_graph::export_views;
use crate::features::{Cell, CellFeatures, Cells, Code, Converted, Exported, Fitting, GraphInput, Kind};
use crate::features::{Statistics, Subject};
use crate::onnx::graph::{Graph, Value};
use crate::signal::{Signal, SignalViews, ViewKind};
use crate::{Error, Result, ensure};

/// If this share of the signals has one length, that is the column's, and NaN at an end is a gap and no padding.
const SAME_LENGTH_SHARE: f64 = 0.9;
/// An array with this many times more channels than steps, and more channels than most sensors have, is taken to be transposed.
const TRANSPOSED_RATIO: usize = 4;
const USUAL_CHANNELS: usize = 16;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignalCode {
    pub views: SignalViews,
    /// Whether nearly all signals of the fit had the usual number of steps.
    pub has_one_length: bool,
    /// The plain columns that the fit's signals came as, if they did.
    pub step_columns: Option<Arc<StepColumns>>,
    /// If present, missing signals are marked.
    pub missing_share: Option<f32>,
}

/// The steps of a cell's `values` from the first to the last that has any.
fn without_padding(values: &[f64], channels: usize) -> &[f64] {
    let first = values.iter().position(|value| !value.is_nan()).unwrap_or(0);
    let end = values.iter().rposition(|value| !value.is_nan()).map_or(0, |last| last + 1);
    &values[first / channels * channels..end.next_multiple_of(channels)]
}

/// The same, unless the cell has the `one_length` of its column, in steps.
fn recorded(values: &[f64], channels: usize, one_length: Option<usize>) -> &[f64] {
    if one_length == Some(values.len() / channels) { values } else { without_padding(values, channels) }
}

/// Refuses `arrays` that no signal can be made of. They are this `column` of the `table`.
pub fn check_signals(table: &Table<'_>, column: usize, arrays: &Arrays<'_>) -> Result<()> {
    ensure!(
        !arrays.has_mixed_channels(),
        Input,
        "the signals of column {} have different numbers of channels; give all the same, with NaN where a channel has no value",
        table.describe(column)
    );
    let most = limits::SIGNAL_VALUES;
    for (row, length) in arrays.lengths().enumerate() {
        if length > most {
            let problem = format!(
                "the signal has {length} values, and the limit is {most}; cut it into windows, one for each row, or resample it"
            );
            return Err(table.cell_error(row, column, problem));
        }
        if arrays.get(row).any(f64::is_infinite) {
            return Err(table.cell_error(row, column, INFINITE));
        }
    }
    Ok(())
}

/// Refuses signals of so many `channels` and at most so many `steps`, if those are too many or look swapped.
fn check_shape(name: &str, channels: usize, steps: usize) -> Result<()> {
    ensure!(
        channels <= USUAL_CHANNELS || channels < TRANSPOSED_RATIO * steps,
        Input,
        "the signals of column {name} have {steps} steps of {channels} channels, which looks like channels × steps; transpose each, \
         or if that is their true shape, give them the type \"vector\""
    );
    let most = limits::SIGNAL_CHANNELS;
    ensure!(
        channels <= most,
        Limit,
        "the signals of column {name} have {channels} channels, and the limit is {most}; give fewer, or transpose them if those \
         are their steps"
    );
    Ok(())
}

impl SignalCode {
    pub fn channels(&self) -> usize {
        self.views.channels.channels()
    }

    /// The signal in a `row` of these `arrays`, unless it is missing.
    pub fn signal(&self, arrays: &Arrays<'_>, row: usize) -> Option<Signal> {
        arrays.length(row)?;
        let values: Vec<f64> = arrays.get(row).collect();
        let one_length = self.has_one_length.then_some(self.views.steps);
        Some(self.views.channels.signal(recorded(&values, self.channels(), one_length)))
    }

    fn signal_in(&self, cells: Cells<'_>, row: usize) -> Option<Signal> {
        self.signal(cells.table.arrays(cells.column)?, row)
    }
}

impl Kind for SignalCode {
    fn fit(column: &Fitting<'_>) -> Result<Code> {
        let statistics = column.table.statistics;
        let Some(all) = statistics.arrays.get(&column.column) else {
            return Ok(UnusedCode(ColumnType::Signal).into());
        };
        let channels = all.channels;
        check_shape(&column.name(), channels, all.lengths.keys().max().unwrap_or(&0) / channels)?;
        let sample = &statistics.sample.rows.inputs;
        let sampled = sample.arrays(column.column);
        // Each shard has passed this, but their channels may differ.
        sampled.iter().try_for_each(|arrays| check_signals(sample, column.column, arrays))?;
        let present = |arrays: &Arrays<'_>| -> Vec<Vec<f64>> {
            let rows = (0..arrays.len()).filter(|&row| arrays.length(row).is_some());
            rows.take(SignalViews::SAMPLED_ROWS).map(|row| arrays.get(row).collect()).collect()
        };
        let mut recordings = sampled.map(present).unwrap_or_default();
        if recordings.is_empty() {
            return Err(Error::Input(format!(
                "only {} of {} rows have a signal in column {}; leave that column out, or fit on those rows",
                all.rows(),
                column.rows(),
                column.name()
            )));
        }

        let mut lengths: Vec<usize> =
            recordings.iter().map(|values| without_padding(values, channels).len() / channels).collect();
        lengths.sort_unstable();
        let median = lengths[lengths.len() / 2];
        let alike = lengths.iter().filter(|&&length| length == median).count();
        let has_one_length = alike as f64 >= SAME_LENGTH_SHARE * lengths.len() as f64;
        for values in &mut recordings {
            *values = recorded(values, channels, has_one_length.then_some(median)).to_vec();
        }
        Ok(Self {
            views: SignalViews::fit(&recordings, channels, column.table.run)?,
            has_one_length,
            step_columns: column.declared().step_columns.clone(),
            missing_share: missing_share((column.rows() - all.rows()) as f64, 0.0, column.rows()),
        }
        .into())
    }

    fn column_type(&self) -> ColumnType {
        ColumnType::Signal
    }

    fn in_words(&self) -> Vec<String> {
        let about = if self.has_one_length { "" } else { "about " };
        let channels = match self.channels() {
            1 => String::new(),
            count => format!(" of {count} channels"),
        };
        let views = self.views.views.len();
        vec![format!("{about}{} steps{channels}, in {views} views", self.views.steps)]
    }

    fn notice(&self, column: &Subject<'_>) -> Option<String> {
        (self.channels() > self.views.steps).then(|| {
            format!(
                "the signals of {column} have {} steps of {} channels; if those are the other way round, transpose each",
                self.views.steps,
                self.channels()
            )
        })
    }

    fn warning(&self, cells: Cells<'_>) -> Option<String> {
        let arrays = cells.table.arrays(cells.column).filter(|_| self.has_one_length)?;
        let usual = self.views.steps;
        let others: Vec<usize> = (0..arrays.len())
            .filter(|&row| arrays.length(row).is_some_and(|length| length != usual * self.channels()))
            .filter_map(|row| Some(self.signal(arrays, row)?.steps()).filter(|&steps| steps != usual))
            .collect();
        // The fit itself may have had a few.
        (others.len() as f64 > (1.0 - SAME_LENGTH_SHARE) * arrays.len() as f64).then(|| {
            format!(
                "has signals of {} steps, where those in training had {usual}. They are read as the same span, so the predictions may \
                 be wrong; cut or resample them as in training",
                others[0]
            )
        })
    }

    /// The sum of the sizes of all values.
    fn fingerprint(&self, statistics: &Statistics, column: usize) -> f64 {
        statistics.arrays.get(&column).map_or(0.0, |arrays| arrays.total_size)
    }

    fn width(&self) -> usize {
        self.views.width() + usize::from(self.missing_share.is_some())
    }

    fn missing_share(&self) -> Option<f32> {
        self.missing_share
    }

    fn as_signal(&self) -> Option<&SignalCode> {
        Some(self)
    }

    fn array_cells(&self) -> Option<ArrayCells<'_>> {
        let step_columns = self.step_columns.as_deref();
        let length = step_columns.map_or(self.views.steps * self.channels(), |steps| steps.names.len());
        Some(ArrayCells { length, step_columns })
    }

    fn convert(&self, table: &Table<'_>, column: usize) -> Result<Converted> {
        if !table.has_values(column) {
            return Ok(Converted::Nothing);
        }
        let name = table.describe(column);
        let Some(arrays) = table.arrays(column) else {
            return Err(Error::Input(format!(
                "column {name} holds single values, but had signals in training; give an array of numbers in each cell"
            )));
        };
        // A plain list of the usual length is such an array, flattened.
        let usual = self.views.steps * self.channels();
        let is_flattened = arrays.channels() == 1 && arrays.lengths().all(|own| own == 0 || own == usual);
        ensure!(
            arrays.channels() == self.channels() || is_flattened,
            Input,
            "column {name} holds arrays of steps × {}, but had {} channels in training; give each cell as steps × {}",
            arrays.channels(),
            self.channels(),
            self.channels()
        );
        check_signals(table, column, arrays)?;
        Ok(Converted::Nothing)
    }

    fn write_row(&self, cells: Cells<'_>, row: usize, features: &mut CellFeatures<'_>) -> Result<()> {
        let signal = self.signal_in(cells, row);
        match &signal {
            Some(signal) => self.views.write(signal, features.dense),
            None => features.dense.fill(0.0),
        }
        write_mark(self.missing_share, signal.is_none(), features.dense);
        Ok(())
    }

    fn cell(&self, cells: Cells<'_>, row: usize) -> Result<Cell> {
        Ok(if cells.table.is_missing(row, cells.column) { Cell::Gap } else { Cell::Unread })
    }

    /// Its number of steps.
    fn measure(&self, cells: Cells<'_>, row: usize) -> Result<Option<f64>> {
        Ok(self.signal_in(cells, row).map(|signal| signal.steps() as f64))
    }

    fn measures_in_words(&self) -> &'static str {
        "signals' lengths"
    }

    fn below_in_words(&self, edge: f64) -> String {
        format!("its signals have fewer than {} steps", edge.ceil())
    }

    /// The steps show a fault in a curve, and the bands one in a vibration.
    fn blocks(&self) -> Vec<Range<usize>> {
        let shown =
            self.views.spans().filter(|(view, _)| matches!(view.kind, ViewKind::Steps | ViewKind::Bands));
        shown.map(|(_, features)| features).collect()
    }

    /// More rows may move the usual length a little, and with it the number of features, but they show nothing new by that.
    fn lacks_features_of(&self, renewed: &Code) -> bool {
        renewed
            .as_signal()
            .is_none_or(|renewed| renewed.missing_share.is_some() && self.missing_share.is_none())
    }

    fn is_valid(&self) -> bool {
        let fits = |steps: &Arc<StepColumns>| {
            steps.channels == self.channels()
                && !steps.names.is_empty()
                && steps.names.len().is_multiple_of(steps.channels)
        };
        self.views.is_valid(limits::SIGNAL_VALUES) && self.step_columns.as_ref().is_none_or(fits)
    }

    fn graph_input(&self) -> GraphInput {
        if self.has_one_length {
            GraphInput::Numbers(self.views.steps * self.channels())
        } else {
            GraphInput::Unreadable("signals of different lengths")
        }
    }

    fn export(&self, graph: &Graph, values: Value) -> Exported {
        let (features, is_present) = export_views(graph, &self.views, values);
        let mut parts = vec![or_zero(graph, is_present, features)];
        parts.extend(self.missing_share.map(|share| gap_marks(graph, is_present, &[share])));
        Exported { dense: Some(graph.across("Concat", &parts)), sparse: None }
    }
}
