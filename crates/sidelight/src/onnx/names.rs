//! Finds categories and ids that come as text.

use std::collections::BTreeMap;

use super::graph::{Graph, Value};
use super::proto::Attribute;

/// The position of each value among `names`, or their number for a value that is none of them.
pub fn look_up(graph: &Graph, values: Value, names: &[String]) -> Value {
    let (keys, positions) = spellings(names).into_iter().unzip();
    graph.look_up(values, Attribute::of_strings("keys_strings", keys), positions, names.len())
}

/// Each name's position. A runtime turns booleans and numbers into text by Python's `str`, so those spellings are there too.
pub fn spellings(names: &[String]) -> BTreeMap<String, i64> {
    let others = names.iter().zip(0..).filter_map(|(name, position)| Some((as_in_python(name)?, position)));
    others.chain(names.iter().cloned().zip(0..)).collect()
}

/// How Python writes the boolean or the float that Sidelight writes as `name`.
fn as_in_python(name: &str) -> Option<String> {
    match name {
        "true" => return Some("True".into()),
        "false" => return Some("False".into()),
        _ => {}
    }
    // Like Python, this takes an exponent below 1e-4 and from 1e16.
    let text = format!("{:?}", name.parse::<f64>().ok().filter(|number| number.to_string() == name)?);
    let Some((digits, exponent)) = text.split_once('e') else { return Some(text) };
    Some(format!("{digits}e{:+03}", exponent.parse::<i32>().ok()?))
}
