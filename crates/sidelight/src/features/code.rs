//! How one column becomes features, whatever its kind.

use serde::{Deserialize, Serialize};

use super::{CategoryCode, DateCode, ImageCode, NumberCode, SparseCode, TextCode};
use crate::data::ColumnType;
use crate::layout::ColumnKind;

/// The code of one column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    Number(NumberCode),
    Date(Box<DateCode>),
    Category(Box<CategoryCode>),
    Text(Box<TextCode>),
    Image(ImageCode),
    /// It is the only code of its table, and reads all columns.
    Sparse(Box<SparseCode>),
    /// Ids, or text in which nothing recurs.
    Unused(ColumnType),
}

/// What a model does with one of its input columns.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ColumnSummary {
    /// Its name, or its position.
    pub name: String,
    /// Its type, as it was given or inferred.
    #[serde(rename = "type")]
    pub column_type: ColumnType,
    /// The dense features that it becomes.
    pub features: usize,
    /// What is done with it, in words.
    pub treatment: String,
}

impl Code {
    /// The number of dense features.
    pub fn width(&self) -> usize {
        match self {
            Self::Number(code) => code.width(),
            Self::Date(code) => code.width(),
            Self::Category(code) => code.width(),
            Self::Text(code) => code.width(),
            Self::Image(code) => code.shape.size(),
            Self::Sparse(code) => code.projection.outputs(),
            Self::Unused(_) => 0,
        }
    }

    /// Its dense features as learners tell them apart: how many there are of each kind, in turn.
    pub fn layout(&self) -> Vec<(usize, ColumnKind)> {
        match self {
            Self::Number(code) => {
                vec![(
                    code.width(),
                    code.missing_share.map_or(ColumnKind::Number, |share| ColumnKind::Marked(0.5 - share)),
                )]
            }
            Self::Date(code) => vec![
                (1, ColumnKind::Number),
                (DateCode::WAVES.len() * usize::from(code.season), ColumnKind::Numbers),
                (7 * usize::from(code.weekday), ColumnKind::Category),
                (DateCode::WAVES.len() * usize::from(code.hour), ColumnKind::Numbers),
                (usize::from(code.missing_share.is_some()), ColumnKind::Number),
            ],
            Self::Category(code) => vec![(code.width(), ColumnKind::Category)],
            _ => vec![(self.width(), ColumnKind::Numbers)],
        }
    }

    /// The number of sparse features.
    pub fn sparse_width(&self) -> usize {
        match self {
            Self::Category(code) => code.sparse_width(),
            Self::Text(code) => code.terms.len(),
            Self::Sparse(code) => code.used.len(),
            _ => 0,
        }
    }

    /// How many of its first dense features only summarise the sparse ones.
    pub fn components(&self) -> usize {
        match self {
            Self::Text(code) => code.projection.outputs(),
            Self::Sparse(code) => code.projection.outputs(),
            _ => 0,
        }
    }

    /// The share of gaps, if its last feature marks them.
    pub fn missing_share(&self) -> Option<f32> {
        match self {
            Self::Number(code) => code.missing_share,
            Self::Date(code) => code.missing_share,
            Self::Category(code) => code.missing_share,
            Self::Text(code) => code.missing_share,
            _ => None,
        }
    }

    pub fn column_type(&self) -> ColumnType {
        match self {
            Self::Number(_) | Self::Sparse(_) => ColumnType::Number,
            Self::Date(_) => ColumnType::Date,
            Self::Category(_) => ColumnType::Category,
            Self::Text(_) => ColumnType::Text,
            Self::Image(_) => ColumnType::Image,
            Self::Unused(column_type) => *column_type,
        }
    }

    /// Of the column with this `name`.
    pub fn summary(&self, name: String) -> ColumnSummary {
        let mut parts = match self {
            Self::Number(code) => code.in_words(),
            Self::Date(code) => code.in_words(),
            Self::Category(code) => code.in_words(),
            Self::Text(code) => code.in_words(),
            Self::Image(code) => code.in_words(),
            Self::Sparse(code) => code.in_words(),
            Self::Unused(_) => vec!["left out".into()],
        };
        parts.extend(self.missing_share().map(|_| "gaps are marked".into()));
        ColumnSummary {
            name,
            column_type: self.column_type(),
            features: self.width(),
            treatment: parts.join("; "),
        }
    }

    /// Whether a code that was read from a file can be used.
    pub fn is_valid(&self) -> bool {
        let is_valid = match self {
            Self::Number(code) => code.is_valid(),
            Self::Date(code) => code.is_valid(),
            Self::Category(code) => code.is_valid(),
            Self::Text(code) => code.is_valid(),
            Self::Image(code) => code.is_valid(),
            Self::Sparse(code) => code.is_valid(),
            Self::Unused(_) => true,
        };
        is_valid && self.missing_share().is_none_or(|share| (0.0..=1.0).contains(&share))
    }
}
