//! The kinds of column. Each is one file that implements [`Kind`], and one line in the list below.

pub mod category;
pub mod date;
pub mod embedded;
pub mod image;
pub mod number;
pub mod signal;
pub mod sparse;
pub mod text;
pub mod unused;
pub mod vector;

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

use super::{CellFeatures, Cells, Fitting, Kind};
use crate::Result;
use crate::data::ColumnType;

macro_rules! kinds {
    ($($name:ident($code:ty) $(for $column_type:ident)?,)*) => {
        /// The code of one column, of any kind. A model file has it under its kind's name.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Code {
            $($name(Box<$code>),)*
        }

        $(impl From<$code> for Code {
            fn from(code: $code) -> Self {
                Self::$name(Box::new(code))
            }
        })*

        impl Deref for Code {
            type Target = dyn Kind;

            #[inline]
            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$name(code) => &**code,)*
                }
            }
        }

        impl DerefMut for Code {
            fn deref_mut(&mut self) -> &mut Self::Target {
                match self {
                    $(Self::$name(code) => &mut **code,)*
                }
            }
        }

        impl Code {
            /// Learns the code of a column of this type.
            pub(super) fn fit(column_type: ColumnType, column: &Fitting<'_>) -> Result<Self> {
                match column_type {
                    $($(ColumnType::$column_type => <$code as Kind>::fit(column),)?)*
                }
            }

            /// [`Kind::write_row`], in a form that is inlined. It runs for every cell.
            #[inline]
            pub(super) fn write_row(&self, cells: Cells<'_>, row: usize, features: &mut CellFeatures<'_>) -> Result<()> {
                match self {
                    $(Self::$name(code) => code.write_row(cells, row, features),)*
                }
            }
        }
    };
}

// Each kind's name, its code, and the type of the columns that it is fitted to.
kinds! {
    Number(number::NumberCode) for Number,
    Date(date::DateCode) for Date,
    Category(category::CategoryCode) for Category,
    Text(text::TextCode) for Text,
    Image(image::ImageCode) for Image,
    Vector(vector::VectorCode) for Vector,
    Signal(signal::SignalCode) for Signal,
    Embedded(embedded::EmbeddedCode),
    Sparse(sparse::SparseCode),
    Unused(unused::UnusedCode) for Id,
}
