//! The steps of a transformer that treat each token by itself and multiply no matrices.

use serde::{Deserialize, Serialize};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::simd::{Instructions, exp_negative};
use sidelight_engines::tensor::Tensor;

use super::products::sum_of;

/// Layer normalisation: `gain · (x − mean) / √(variance + epsilon) + bias`, within each row.
#[derive(Serialize, Deserialize)]
pub struct LayerNorm {
    pub gain: Tensor<f32>,
    pub bias: Tensor<f32>,
    pub epsilon: f32,
}

impl LayerNorm {
    pub fn has_width(&self, width: usize) -> bool {
        self.gain.len() == width && self.bias.len() == width && self.epsilon > 0.0
    }

    pub fn apply(&self, rows: &mut Matrix) {
        Instructions::best().compile(
            #[inline(always)]
            || {
                for row in rows.iter_rows_mut() {
                    let count = row.len() as f32;
                    let mean = sum_of(row, |value| value) / count;
                    let variance = sum_of(row, |value| (value - mean) * (value - mean)) / count;
                    let factor = (variance + self.epsilon).sqrt().recip();
                    for ((value, gain), bias) in row.iter_mut().zip(self.gain.iter()).zip(self.bias.iter()) {
                        *value = (*value - mean) * factor * gain + bias;
                    }
                }
            },
        );
    }
}

/// Replaces each `x` by `x · Φ(x)`. The normal tail is formula 26.2.17 of Abramowitz and Stegun, which is within 10⁻⁷.
pub fn gelu(values: &mut [f32]) {
    const COEFFICIENTS: [f32; 5] = [1.330_274_4, -1.821_256, 1.781_477_9, -0.356_563_78, 0.319_381_53];
    const DENSITY_AT_ZERO: f32 = 0.398_942_3;
    Instructions::best().compile(
        #[inline(always)]
        || {
            for value in values {
                let size = value.abs();
                let t = (1.0 + 0.231_641_9 * size).recip();
                let series = COEFFICIENTS.iter().fold(0.0, |sum, coefficient| (sum + coefficient) * t);
                let tail = DENSITY_AT_ZERO * exp_negative(-0.5 * size * size) * series;
                *value = 0.5 * (*value + size) - size * tail;
            }
        },
    );
}
