//! A network in training: forward, backward and step, on buffers that it keeps.

use super::buffer::Buffer;
use super::{Architecture, FittedLayer, FittedNetwork, Layer, Parameters, Update, dense, dropout};
use crate::linear::Affine;
use crate::matrix::{Matrix, View};
use crate::random::Random;

/// Whether a pass is part of training.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// With dropout and augmentation.
    Training,
    /// Without them. A backward pass may follow either.
    Evaluation,
}

/// A layer with what it has learned and what it keeps from the last forward pass.
#[derive(Debug, Clone)]
struct Stage {
    layer: Layer,
    parameters: Parameters,
    input: Buffer,
    /// Empty unless the last pass had dropout.
    mask: Buffer,
}

/// A trainable network: an encoder, a head, a pattern's β or a decoder.
///
/// Buffers grow to the largest batch so far; after that, nothing allocates.
#[derive(Debug, Clone)]
pub struct Network {
    architecture: Architecture,
    stages: Vec<Stage>,
    output: Matrix,
    input_gradient: Matrix,
    /// The gradients of the output and of the input of the layer in hand.
    gradients: [Buffer; 2],
    random: Random,
}

impl Network {
    /// Random weights and biases, uniform within `±1/√fan-in` as in PyTorch. `random` also drives dropout.
    pub fn new(architecture: &Architecture, update: Update, mut random: Random) -> Self {
        let mut stage = |&layer: &Layer| {
            let operation = layer.operation;
            let bound = (operation.weight_shape().0 as f64).sqrt().recip();
            let draw = |_| ((2.0 * random.uniform() - 1.0) * bound) as f32;
            let values: Vec<f32> = (0..operation.weights() + operation.biases()).map(draw).collect();
            let mut parameters = Parameters::new(&values, update);
            parameters.weights = operation.weights();
            Stage { layer, parameters, input: Buffer::default(), mask: Buffer::default() }
        };
        Self {
            stages: architecture.layers.iter().map(&mut stage).collect(),
            architecture: architecture.clone(),
            output: Matrix::default(),
            input_gradient: Matrix::default(),
            gradients: Default::default(),
            random,
        }
    }

    /// The layers.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// One layer's weights (inputs × outputs, row by row) followed by its biases, with their gradient.
    pub fn parameters(&mut self, layer: usize) -> &mut Parameters {
        &mut self.stages[layer].parameters
    }

    /// One layer's weights, inputs × outputs.
    pub fn weights(&self, layer: usize) -> View<'_> {
        let Stage { layer, parameters, .. } = &self.stages[layer];
        let (rows, columns) = layer.operation.weight_shape();
        View::new(rows, columns, &parameters.values[..rows * columns])
    }

    /// A copy of one dense layer's map.
    pub fn affine(&self, layer: usize) -> Affine {
        let parameters = &self.stages[layer].parameters;
        Affine::new(self.weights(layer).to_matrix(), parameters.values[parameters.weights..].to_vec())
    }

    /// Replaces one dense layer's map, to start from a closed form.
    pub fn set_affine(&mut self, layer: usize, Affine { weights, bias }: &Affine) {
        let Parameters { values, weights: count, .. } = &mut self.stages[layer].parameters;
        values[..*count].copy_from_slice(weights.values());
        values[*count..].copy_from_slice(bias);
    }

    /// The outputs for every row of `inputs`.
    pub fn forward(&mut self, inputs: &Matrix, mode: Mode) -> &Matrix {
        assert_eq!(inputs.columns(), self.architecture.inputs(), "the inputs must fit the network");
        self.stages[0].input.resize(inputs.values().len()).copy_from_slice(inputs.values());
        self.propagate(inputs.rows(), mode)
    }

    /// The outputs for these rows of `inputs`.
    pub fn forward_rows(&mut self, inputs: &Matrix, rows: &[usize], mode: Mode) -> &Matrix {
        assert_eq!(inputs.columns(), self.architecture.inputs(), "the inputs must fit the network");
        let batch = self.stages[0].input.resize(rows.len() * inputs.columns());
        for (copy, &row) in batch.chunks_exact_mut(inputs.columns()).zip(rows) {
            copy.copy_from_slice(inputs.row(row));
        }
        self.propagate(rows.len(), mode)
    }

    /// The outputs of the last forward pass.
    pub fn output(&self) -> &Matrix {
        &self.output
    }

    fn propagate(&mut self, rows: usize, mode: Mode) -> &Matrix {
        self.output.resize(rows, self.architecture.outputs());
        let mut stages = &mut self.stages[..];
        while let [Stage { layer, parameters, input, mask }, later @ ..] = stages {
            let drops = mode == Mode::Training && layer.dropout > 0.0;
            dropout::draw(mask.resize(if drops { input.len() } else { 0 }), layer.dropout, &mut self.random);
            dropout::apply(input, mask);
            let output = match later.first_mut() {
                Some(next) => next.input.resize(rows * layer.operation.outputs()),
                None => self.output.values_mut(),
            };
            let (weights, bias) = parameters.values.split_at(parameters.weights);
            dense::forward(weights, bias, input, output);
            if layer.relu {
                output.iter_mut().for_each(|value| *value = if *value < 0.0 { 0.0 } else { *value });
            }
            stages = later;
        }
        &self.output
    }

    /// Adds to the parameters' gradient, given that of the last forward pass's outputs. Several
    /// forward and backward passes may come before one step.
    pub fn backward(&mut self, gradient: &Matrix) {
        self.backpropagate(gradient, false);
    }

    /// As [`backward`](Self::backward), and returns the gradient of the inputs.
    pub fn backward_to_input(&mut self, gradient: &Matrix) -> &Matrix {
        self.backpropagate(gradient, true);
        self.input_gradient.resize(gradient.rows(), self.architecture.inputs());
        self.input_gradient.values_mut().copy_from_slice(&self.gradients[0]);
        &self.input_gradient
    }

    fn backpropagate(&mut self, gradient: &Matrix, to_input: bool) {
        let shape = |matrix: &Matrix| (matrix.rows(), matrix.columns());
        assert_eq!(shape(gradient), shape(&self.output), "the gradient must fit the last forward pass");
        let [above, below] = &mut self.gradients;
        above.resize(gradient.values().len()).copy_from_slice(gradient.values());
        let mut output = self.output.values();
        for (position, stage) in self.stages.iter_mut().enumerate().rev() {
            let Stage { layer, parameters, input, mask } = stage;
            if layer.relu {
                above.iter_mut().zip(output).for_each(|(slope, &value)| *slope *= f32::from(value > 0.0));
            }
            let wanted = to_input || position > 0;
            let (values, into) = parameters.values_and_gradient();
            let view = View::new(gradient.rows(), layer.operation.outputs(), above);
            let weights = &values[..layer.operation.weights()];
            dense::backward(weights, input, view, into, above, wanted.then_some(below.resize(input.len())));
            dropout::apply(below, mask);
            std::mem::swap(above, below);
            output = input;
        }
    }

    /// Takes one step of the optimiser and clears the gradient.
    pub fn step(&mut self, rate: f32) {
        self.stages.iter_mut().for_each(|stage| stage.parameters.step(rate));
    }

    /// Keeps the weights, and forgets the gradient and the optimiser's state.
    pub fn restart(&mut self, update: Update) {
        self.stages.iter_mut().for_each(|stage| stage.parameters.restart(update));
    }

    /// The network as it stands, for prediction.
    pub fn freeze(&self) -> FittedNetwork {
        let layer = |Stage { layer, parameters, .. }: &Stage| {
            let (rows, columns) = layer.operation.weight_shape();
            let (weights, bias) = parameters.values.split_at(parameters.weights);
            FittedLayer {
                operation: layer.operation,
                relu: layer.relu,
                weights: Matrix::new(rows, columns, weights.to_vec()),
                bias: bias.iter().copied().collect(),
            }
        };
        FittedNetwork { layers: self.stages.iter().map(layer).collect() }
    }
}
