//! What a search needs to know of the signals and the curves among the features: the encoder that gives each view.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::FittedEncoder;
use crate::features::{CurveViews, OtherColumns, Part, Preprocessor, SignalCode};
use crate::matrix::Matrix;
use crate::signal::ViewKind;
use crate::{Error, Result, Run};

/// One view of a model's signals, or of the curves among its columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ChosenView {
    /// What it shows.
    pub kind: ViewKind,
    /// The one signal that it is of, counting from 0. By default it is of all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<usize>,
    /// Whether the columns that are no signals stand beside it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub with_others: bool,
}

impl ChosenView {
    /// Of all signals, with nothing beside it.
    pub(crate) fn of(kind: ViewKind) -> Self {
        Self { kind, signal: None, with_others: false }
    }

    /// In words, such as `band powers of signal 2`.
    pub(crate) fn name(self) -> String {
        let signal = self.signal.map(|signal| format!(" of signal {}", signal + 1));
        let others = if self.with_others { " and the other columns" } else { "" };
        format!("{}{}{others}", self.kind.name(), signal.unwrap_or_default())
    }
}

#[derive(Debug)]
enum Source {
    /// A column of signals: the features of each of its views, and those of its mark of gaps.
    Column {
        views: Vec<(ViewKind, Range<usize>)>,
        mark: Range<usize>,
    },
    Curve(CurveViews),
}

impl Source {
    /// For a column with this `code`, whose features lie in this `span`.
    fn of_column(code: &SignalCode, span: Range<usize>) -> Self {
        let moved = |own: Range<usize>| span.start + own.start..span.start + own.end;
        let views = code.views.spans().map(|(view, own)| (view.kind, moved(own))).collect();
        Self::Column { views, mark: span.start + code.views.width()..span.end }
    }

    fn encoders(&self, kind: ViewKind) -> Vec<FittedEncoder> {
        match self {
            Self::Column { views, mark } => {
                let own = views.iter().filter(|(own, _)| *own == kind).map(|(_, features)| features);
                own.chain([mark]).filter(|own| !own.is_empty()).cloned().map(FittedEncoder::Columns).collect()
            }
            Self::Curve(curve) => vec![FittedEncoder::Curve(curve.only(kind).into())],
        }
    }
}

#[derive(Debug)]
pub struct Signals {
    sources: Vec<Source>,
    /// The columns that are no signals, and belong to no curve.
    pub others: OtherColumns,
}

impl Signals {
    /// The columns of signals among the `inputs`, and their curves, which are fitted to these `features`; `None` if there are neither.
    pub fn of(inputs: &Preprocessor, features: &Matrix, run: &Run) -> Result<Option<Arc<Self>>> {
        if !inputs.has_signals_or_curves() {
            return Ok(None);
        }
        let mut signals = Self::of_columns(inputs);
        if !inputs.curves().is_empty() {
            let parts = inputs.parts();
            let in_curve = |part: usize| inputs.curves().iter().any(|curve| curve.parts.contains(&part));
            signals.others =
                OtherColumns::of(&parts, |part| !in_curve(part) && parts[part].code.as_signal().is_none());
        }
        for curve in inputs.curves() {
            signals.sources.push(Source::Curve(CurveViews::fit(inputs, curve, features, run)?));
        }
        Ok(Some(signals.into()))
    }

    /// Only the columns of signals, of which there may be none.
    pub fn of_columns(inputs: &Preprocessor) -> Self {
        let parts = inputs.parts();
        let source = |part: &Part<'_>| Some(Source::of_column(part.code.as_signal()?, part.features.clone()));
        Self {
            sources: parts.iter().filter_map(source).collect(),
            others: OtherColumns::of(&parts, |part| parts[part].code.as_signal().is_none()),
        }
    }

    /// The number of signals and curves.
    pub fn count(&self) -> usize {
        self.sources.len()
    }

    /// Whether some were given as signals, so that their views are among the features.
    pub fn has_columns(&self) -> bool {
        self.sources.iter().any(|source| matches!(source, Source::Column { .. }))
    }

    /// The map from the features to a `view`.
    pub fn encoder(&self, view: ChosenView) -> Result<FittedEncoder> {
        let chosen = view.signal.map_or(Some(&self.sources[..]), |signal| self.sources.get(signal..=signal));
        let mut parts: Vec<FittedEncoder> =
            chosen.into_iter().flatten().flat_map(|source| source.encoders(view.kind)).collect();
        if parts.is_empty() {
            return Err(Self::lacks(view));
        }
        if view.with_others {
            parts.extend(self.others.features.iter().cloned().map(FittedEncoder::Columns));
        }
        Ok(FittedEncoder::Beside(parts))
    }

    /// The error for a recipe that reads a `view` which these inputs do not have.
    pub fn lacks(view: ChosenView) -> Error {
        Error::Options(format!(
            "the blend reads the {} of a signal that these inputs lack; give that column the type \"signal\", or leave the blend out",
            view.kind.name()
        ))
    }
}
