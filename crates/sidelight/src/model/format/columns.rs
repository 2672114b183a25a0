//! The part of the newest format that says how columns become features.

use std::collections::BTreeMap;

use super::common::{Affine, ImageShape, ValueKind};
use super::stored::{Stored, stored_enum, stored_struct};
use crate::matrix::Matrix;
use crate::tensor::Tensor;
use crate::{data, features};

stored_enum!(ColumnType for data::ColumnType, "kebab-case" { Number, Category, Date, Text, Image, Id });
stored_enum!(Decimal for data::cell::Decimal, "kebab-case" { Point, Comma });
stored_enum!(Notation for features::Notation, "kebab-case" { Numbers(decimal: Option<Decimal>), Dates(format: String) });
stored_struct!(LongTail for features::LongTail { knee: f64, unit: f64, centre: f64, factor: f64 });
stored_struct!(NumberCode for features::NumberCode {
    centre: f64, factor: f64, limit: f64, bounds: [f64; 2], usual: [f64; 2], tail: Option<LongTail>,
    missing_share: Option<f32>, sentinels: Vec<f64>, had_wild: bool, notation: Option<Notation>,
});
stored_struct!(DateCode for features::DateCode {
    centre: f64, factor: f64, span: [f64; 2], bounds: [f64; 2], season: bool, weekday: bool, hour: bool, means: Vec<f32>,
    missing_share: Option<f32>, notation: Option<Notation>,
});
stored_struct!(CategoryCode for features::CategoryCode {
    levels: Vec<String>, shares: Vec<f32>, common: usize, rare_share: Option<f32>, missing_share: Option<f32>,
    kind: ValueKind, spellings: Vec<String>, barely_kept_share: f32,
} unsaved { lookup: Default::default() });
stored_struct!(TextCode for features::TextCode {
    terms: Tensor<u64>, weights: Tensor<f32>, length: f32, projection: Affine, missing_share: Option<f32>,
} unsaved { positions: Default::default() });
stored_struct!(ImageCode for features::ImageCode { shape: ImageShape, means: Vec<f32>, factor: f32 });
stored_struct!(SparseCode for features::SparseCode {
    columns: usize, used: Tensor<u32>, factors: Tensor<f32>, projection: Affine,
} unsaved { positions: Default::default() });
stored_enum!(Code for features::Code, "kebab-case" {
    Number(code: NumberCode),
    Date(code: Box<DateCode>),
    Category(code: Box<CategoryCode>),
    Text(code: Box<TextCode>),
    Image(code: ImageCode),
    Sparse(code: Box<SparseCode>),
    Unused(column_type: ColumnType),
});
stored_struct!(Preprocessor for features::Preprocessor {
    names: Option<Vec<String>>, image: Option<ImageShape>, codes: Vec<Code>, fingerprints: Vec<f64>,
    given_types: BTreeMap<String, ColumnType>, learned: Option<Matrix>,
});
