//! What users choose: patterns, the procedure and the main loss.

mod check;
pub mod kinds;
mod parse;

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize};

use crate::data::{NameIndex, Table};
use crate::features::SideUse;
use crate::likelihood::{Family, Link};
use crate::{Error, Result, ensure};

/// Declares the catalogue: a pattern's type and its name.
macro_rules! catalogue {
    ($($kind:ident = $name:literal,)*) => {
        /// A pattern's own options.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "name")]
        #[non_exhaustive]
        pub enum PatternKind {
            $(#[doc = concat!("`", $name, "`")] #[serde(rename = $name)] $kind(kinds::$kind),)*
        }

        impl Pattern {
            /// The name of every pattern.
            pub const NAMES: &[&str] = &[$($name,)*];

            /// This pattern's name.
            pub fn name(&self) -> &'static str {
                match self.kind {
                    $(PatternKind::$kind(_) => $name,)*
                }
            }
        }

        $(impl From<kinds::$kind> for Pattern {
            fn from(options: kinds::$kind) -> Self {
                Self { kind: PatternKind::$kind(options), columns: Vec::new(), weight: None, slice: None }
            }
        })*
    };
}

catalogue! {
    Direct = "direct",
    MultiTask = "multi-task",
    MultiView = "multi-view",
    MultiViewPrediction = "multi-view-prediction",
    Similarity = "similarity",
    SlowFeatures = "slow-features",
    Distance = "distance",
    Transformation = "transformation",
    LabelDistance = "label-distance",
    Irrelevance = "irrelevance",
    Slack = "slack",
    Distillation = "distillation",
    Propagation = "propagation",
    RoboticPriors = "robotic-priors",
}

/// One belief about the side data, with its share of the columns and of the representation.
///
/// As text it is a name, perhaps with options (`+` joins a list), or a JSON object with a `name`.
///
/// ```
/// use sidelight::{Pattern, patterns::MultiTask};
///
/// let built = Pattern::from(MultiTask::default().clusters(32)).columns(["x0", "y0"]).weight(2.0);
/// assert_eq!(built, "multi-task:clusters=32,columns=x0+y0,weight=2".parse()?);
/// # Ok::<(), sidelight::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pattern {
    /// Which pattern it is.
    #[serde(flatten)]
    pub kind: PatternKind,
    /// Its side columns, by name or position, or elements of vectors, as `e[0]`. Empty means all.
    #[serde(default, deserialize_with = "one_or_many")]
    pub columns: Vec<Id>,
    /// The weight of its loss, where the main loss has 1. By default the losses are balanced.
    #[serde(default)]
    pub weight: Option<f64>,
    /// The start and end of the part of the representation that it shapes. By default all.
    #[serde(default)]
    pub slice: Option<[usize; 2]>,
}

impl Pattern {
    /// Sets the side columns.
    pub fn columns<C: Into<Id>>(self, columns: impl IntoIterator<Item = C>) -> Self {
        Self { columns: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the weight.
    pub fn weight(self, weight: f64) -> Self {
        Self { weight: Some(weight), ..self }
    }

    /// Sets the part of the representation.
    pub fn slice(self, units: Range<usize>) -> Self {
        Self { slice: Some([units.start, units.end]), ..self }
    }
}

/// For Sidelight's own crates; outside the compatibility promise.
#[doc(hidden)]
impl Pattern {
    /// The positions of this pattern's columns in `side`.
    pub fn positions(&self, side: &Table<'_>) -> Result<Vec<usize>> {
        if self.columns.is_empty() {
            return Ok((0..side.columns()).collect());
        }
        Id::features(&self.columns, side)
    }

    /// Whether it reads which row follows which.
    pub(crate) fn reads_order(&self) -> bool {
        use PatternKind::{RoboticPriors, Similarity, SlowFeatures, Transformation};
        matches!(self.kind, RoboticPriors(_) | Similarity(_) | SlowFeatures(_) | Transformation(_))
    }

    /// Whether it pairs each row with the next of its episode, whatever the side data.
    pub(crate) fn pairs_successors(&self) -> bool {
        match &self.kind {
            PatternKind::Similarity(options) => options.source == kinds::PairSource::Time,
            _ => self.reads_order(),
        }
    }

    /// What `patterns` will do with the columns of `side`. `None` is "auto".
    pub(crate) fn side_use(patterns: Option<&[Self]>, side: &Table<'_>) -> SideUse {
        // One column alone names groups, or the rows of listed pairs.
        let naming = |pattern: &Self| match (&pattern.kind, &pattern.positions(side).ok()?[..]) {
            (PatternKind::Similarity(options), &[only]) => {
                let is_name = side.categories(only).is_some() || options.source == kinds::PairSource::Groups;
                Some(only)
                    .filter(|_| (pattern.lists_pairs() || is_name) && side.declared(only).given.is_none())
            }
            _ => None,
        };
        SideUse {
            is_automatic: patterns.is_none(),
            naming: patterns.into_iter().flatten().filter_map(naming).collect(),
        }
    }

    /// Whether it has a list of pairs of rows.
    pub(crate) fn lists_pairs(&self) -> bool {
        let PatternKind::Similarity(options) = &self.kind else { return false };
        !(options.similar.is_empty() && options.dissimilar.is_empty())
    }

    /// Drops the listed pairs, which are side data.
    pub(crate) fn forget_pairs(&mut self) {
        if self.lists_pairs()
            && let PatternKind::Similarity(options) = &mut self.kind
        {
            options.source = kinds::PairSource::Listed;
            options.similar.clear();
            options.dissimilar.clear();
        }
    }

    /// Whether it makes labels for the model to learn from, and has no loss of its own.
    pub fn makes_labels(&self) -> bool {
        matches!(self.kind, PatternKind::Distillation(_) | PatternKind::Propagation(_))
    }

    /// Whether it reads labels. If not, one decoupled representation serves every fold.
    pub fn needs_labels(&self) -> bool {
        use PatternKind::*;
        match &self.kind {
            Similarity(options) => {
                options.source == kinds::PairSource::Labels || options.contrast == kinds::Contrast::Labels
            }
            MultiView(options) => !options.unit_variance,
            MultiViewPrediction(_) | LabelDistance(_) | Irrelevance(_) | Slack(_) => true,
            _ => self.makes_labels(),
        }
    }
}

/// A column, row or class, named by a whole number or by text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a name or a whole number")]
#[non_exhaustive]
pub enum Id {
    /// For a column, its position from 0.
    Number(i64),
    /// For a column, its name.
    Text(String),
}

impl Id {
    /// The positions of the columns or elements that `ids` name, and then those of the columns' further features.
    pub(crate) fn features(ids: &[Self], side: &Table<'_>) -> Result<Vec<usize>> {
        let mut named = Vec::new();
        let mut whole = Vec::new();
        for id in ids {
            let position = id.position(side)?;
            named.push(position);
            if id.element(side).is_none() {
                whole.push(position);
            }
        }
        let count = whole.len();
        named.extend(side.with_features_of(whole).into_iter().skip(count));
        Ok(named)
    }

    /// The position of the element of a vector that this names, if it names one.
    fn element(&self, side: &Table<'_>) -> Option<usize> {
        side.feature_of_element(&self.to_string())
    }

    /// The position of the column, or of the element of a vector, that this names.
    pub(crate) fn position(&self, side: &Table<'_>) -> Result<usize> {
        if let Some(element) = self.element(side) {
            return Ok(element);
        }
        let count = side.own_columns();
        match (self, side.names()) {
            (Self::Text(name), Some(names)) => NameIndex::new(names.to_vec()).find(name),
            (Self::Text(name), None) => Err(Error::Options(format!(
                "the side columns have no names, so there is no column {name:?}; give positions from 0"
            ))),
            (&Self::Number(position), _) => {
                ensure!(
                    (0..count as i64).contains(&position),
                    Options,
                    "there is no side column {position}; the side data has {count}, counted from 0"
                );
                Ok(position as usize)
            }
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl From<usize> for Id {
    fn from(number: usize) -> Self {
        Self::Number(i64::try_from(number).unwrap_or(i64::MAX))
    }
}

impl From<&str> for Id {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Id {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

/// In what order the side losses and the main loss are trained.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Procedure {
    /// Whichever suits the patterns.
    #[default]
    Auto,
    /// Everything at once, on a weighted sum of the losses.
    Simultaneous,
    /// The encoder on the side losses; then the head alone on the main loss.
    Decoupled,
    /// Decoupled; then the encoder and the head on the main loss.
    Finetune,
}

/// The main loss.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum MainLoss {
    /// Softmax for classes, and squared error for numbers.
    #[default]
    Auto,
    /// Cross-entropy.
    Softmax,
    /// The multi-class hinge.
    Hinge,
    /// Squared error; for classes, against their one-hot code.
    Squared,
}

impl MainLoss {
    /// The link of a model that minimises it, on labels with this `likelihood`.
    pub(crate) fn link(self, likelihood: Family) -> Link {
        if self == Self::Squared { Link::Identity } else { likelihood.link() }
    }
}

/// Reads a list, a single value as a list of one, or null as nothing.
fn optional_one_or_many<'de, D, T>(deserializer: D) -> Result<Option<Vec<T>>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name, a whole number or a list of them")]
    enum Given<T> {
        Many(Vec<T>),
        One(T),
    }
    Ok(Option::<Given<T>>::deserialize(deserializer)?.map(|given| match given {
        Given::Many(values) => values,
        Given::One(value) => vec![value],
    }))
}

fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Ok(optional_one_or_many(deserializer)?.unwrap_or_default())
}
