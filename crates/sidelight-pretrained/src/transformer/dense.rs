//! A linear layer whose weights are 16-bit whole numbers.

use serde::{Deserialize, Serialize};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::simd::Instructions;
use sidelight_engines::tensor::Tensor;

use super::products::{LANES, Line, Pair, Product, TILE_PANELS, TILE_ROWS, round_to_norm};

/// `out = rows · weightsᵀ + bias`, with the weights in the order in which [`Product`] reads them.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "StoredDense", into = "StoredDense")]
pub struct Dense {
    inputs: usize,
    panels: Vec<Line>,
    steps: Vec<f32>,
    bias: Vec<f32>,
}

/// The form in a model file, which owes nothing to that order.
#[derive(Serialize, Deserialize)]
struct StoredDense {
    /// `outputs × inputs`, in units of each output's step.
    weights: Tensor<i16>,
    steps: Tensor<f32>,
    bias: Tensor<f32>,
}

/// Room for the rounded rows of a product.
#[derive(Default)]
pub struct RoundedRows {
    pairs: Vec<Pair>,
    steps: Vec<f32>,
}

impl Dense {
    /// From `outputs × inputs` weights, as PyTorch holds them.
    pub fn new(weights: &Matrix, bias: Vec<f32>) -> Self {
        let mut rounded = vec![0; weights.values().len()];
        let rows = weights.iter_rows().zip(rounded.chunks_exact_mut(weights.columns()));
        let steps = rows.map(|(row, rounded)| round_to_norm(row, rounded)).collect();
        Self::packed(&rounded, steps, bias)
    }

    fn packed(weights: &[i16], steps: Vec<f32>, bias: Vec<f32>) -> Self {
        let inputs = weights.len() / bias.len();
        let pairs = inputs.div_ceil(2);
        let panel_count = bias.len().div_ceil(LANES).next_multiple_of(TILE_PANELS);
        let mut panels = vec![Line::default(); panel_count * pairs];
        for (output, row) in weights.chunks_exact(inputs).enumerate() {
            for (line, pair) in panels[output / LANES * pairs..].iter_mut().zip(row.chunks(2)) {
                line.0[output % LANES] = [pair[0], pair.get(1).copied().unwrap_or(0)];
            }
        }
        Self { inputs, panels, steps, bias }
    }

    /// Its inputs and its outputs.
    pub fn shape(&self) -> [usize; 2] {
        [self.inputs, self.bias.len()]
    }

    /// Replaces `out` by the outputs of the `rows`.
    pub fn apply(&self, rows: &Matrix, out: &mut Matrix, room: &mut RoundedRows) {
        self.apply_with(Instructions::best(), rows, out, room);
    }

    fn apply_with(
        &self,
        instructions: Instructions,
        rows: &Matrix,
        out: &mut Matrix,
        room: &mut RoundedRows,
    ) {
        let pairs = self.inputs.div_ceil(2);
        // What earlier products left in the padding meets only weights of 0, or makes rows that are not wanted.
        let padded = rows.rows().next_multiple_of(TILE_ROWS) * pairs;
        room.pairs.resize(padded.max(room.pairs.len()), [0; 2]);
        room.steps.resize(rows.rows(), 0.0);
        instructions.compile(
            #[inline(always)]
            || {
                let places = room.pairs.chunks_exact_mut(pairs).zip(&mut room.steps);
                for (row, (rounded, step)) in rows.iter_rows().zip(places) {
                    *step = round_to_norm(row, rounded.as_flattened_mut());
                }
            },
        );
        out.resize(rows.rows(), self.bias.len());
        let product = Product {
            rows: &room.pairs[..padded],
            row_steps: &room.steps,
            pairs,
            panels: &self.panels,
            column_steps: &self.steps,
            bias: &self.bias,
            out: out.values_mut(),
        };
        product.write(instructions);
    }
}

impl TryFrom<StoredDense> for Dense {
    type Error = &'static str;

    fn try_from(StoredDense { weights, steps, bias }: StoredDense) -> Result<Self, Self::Error> {
        if weights.is_empty() || !weights.len().is_multiple_of(bias.len()) || steps.len() != bias.len() {
            return Err("the parts of a pretrained layer do not fit each other");
        }
        Ok(Self::packed(&weights, steps.0, bias.0))
    }
}

impl From<Dense> for StoredDense {
    fn from(Dense { inputs, panels, steps, bias }: Dense) -> Self {
        let pairs = inputs.div_ceil(2);
        let mut weights = Vec::with_capacity(inputs * bias.len());
        for output in 0..bias.len() {
            let lines = &panels[output / LANES * pairs..][..pairs];
            weights.extend(lines.iter().flat_map(|line| line.0[output % LANES]).take(inputs));
        }
        Self { weights: Tensor(weights), steps: Tensor(steps), bias: Tensor(bias) }
    }
}

#[cfg(test)]
mod tests {
    use sidelight_engines::linear::{dot, product};
    use sidelight_engines::random::Random;

    use super::*;

    #[test]
    fn every_instruction_set_gives_the_same_product_and_it_is_close_to_the_exact_one() {
        let mut random = Random::new(0);
        let mut room = RoundedRows::default();
        for (count, inputs, outputs) in [(13, 384, 130), (1, 1, 1), (6, 7, 64), (7, 33, 17)] {
            let weights = Matrix::from_fn(outputs, inputs, |_, _| random.normal() as f32);
            let mut rows = Matrix::from_fn(count, inputs, |_, _| 100.0 * random.normal() as f32);
            // A row that is parallel to a column has the largest sum that there can be.
            rows.row_mut(0).copy_from_slice(weights.row(0));
            let exact = product(rows.view(), weights.t());
            let stored = StoredDense::from(Dense::new(&weights, vec![0.5; outputs]));
            let layer = Dense::try_from(stored).unwrap();
            let mut first = None;
            for instructions in Instructions::available() {
                let mut out = Matrix::default();
                layer.apply_with(instructions, &rows, &mut out, &mut room);
                for (row, values) in rows.iter_rows().enumerate() {
                    for (output, own) in weights.iter_rows().enumerate() {
                        let size = (dot(values, values) * dot(own, own)).sqrt();
                        assert!((out[(row, output)] - 0.5 - exact[(row, output)]).abs() < 1e-4 * size);
                    }
                }
                assert_eq!(first.get_or_insert(out.clone()), &out);
            }
        }
    }
}
