//! The part of the newest format that says how columns become features.

use std::collections::BTreeMap;

use super::common::ImageShape;
use super::stored::{Stored, stored_as_it_is, stored_struct};
use crate::data::ColumnType;
use crate::features::{self, Code, Curve};
use crate::matrix::Matrix;

// Each kind of column declares its stored form in its own file, and a test holds them to their fields.
stored_as_it_is!((Code), (ColumnType), (Curve));
stored_struct!(Preprocessor for features::Preprocessor {
    names: Option<Vec<String>>, image: Option<ImageShape>, codes: Vec<Code>, fingerprints: Vec<f64>,
    given_types: BTreeMap<String, ColumnType>, learned: Option<Matrix>, curves: Option<Vec<Curve>>,
});
