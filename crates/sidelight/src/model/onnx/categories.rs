//! A column of categories as features.

use super::graph::{Graph, Value};
use super::names::spellings;
use super::proto::{Attribute, Type};
use crate::data::MISSING;
use crate::features::CategoryCode;

/// A gap, and what a runtime makes of Python's missing values. They are gaps unless they are levels.
const GAPS: [&str; 5] = ["", "None", "nan", "<NA>", "NaT"];

/// Each row's level.
pub struct Levels<'a> {
    graph: &'a Graph,
    code: &'a CategoryCode,
    /// Among the levels; their number for an unseen one, and one more for a gap.
    pub positions: Value,
}

impl<'a> Levels<'a> {
    /// Of one column of strings.
    pub fn new(graph: &'a Graph, values: Value, code: &'a CategoryCode) -> Self {
        let (mut keys, unseen) = (spellings(&code.levels), code.levels.len());
        for other in code.spellings.iter().map(String::as_str).chain(GAPS) {
            let position = code.position(other, code.kind, false);
            let is_gap = position == MISSING || position as usize == unseen;
            keys.entry(other.into()).or_insert(if is_gap { unseen as i64 + 1 } else { position.into() });
        }
        let (keys, positions) = keys.into_iter().unzip();
        Self {
            graph,
            code,
            positions: graph.look_up(values, Attribute::of_strings("keys_strings", keys), positions, unseen),
        }
    }

    /// The dense features.
    pub fn features(&self) -> Value {
        let (Self { graph, code, positions }, unseen) = (self, self.code.levels.len());
        let flag =
            |operator: &str, with: Value| graph.cast(graph.op(operator, &[*positions, with]), Type::Float);
        let has_value = flag("Less", graph.indices([unseen + usize::from(code.rare_share.is_some())]));
        let centred = |flags: Value, shares: &[f32]| {
            graph.op("Mul", &[graph.op("Sub", &[flags, graph.vector(shares)]), has_value])
        };
        let mut parts = Vec::new();
        parts.extend(
            (!code.shares.is_empty())
                .then(|| centred(flag("Equal", graph.indices(0..code.shares.len())), &code.shares)),
        );
        parts.extend(
            code.rare_share
                .map(|share| centred(flag("GreaterOrEqual", graph.indices([code.common])), &[share])),
        );
        parts.extend(code.missing_share.map(|share| {
            graph.op("Sub", &[flag("Equal", graph.indices([unseen + 1])), graph.scalar(share)])
        }));
        graph.across("Concat", &parts)
    }
}
