//! A network in training: forward, backward and step, on buffers that it keeps.

use super::kernels::{share, share_rows};
use super::pass::{Gradients, Pass, Scratch};
use super::shift::copy_shifted;
use super::{
    Architecture, FittedLayer, FittedNetwork, Instructions, Layer, Operation, Parameters, Update, dropout,
};
use crate::buffer::Buffer;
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
    scratch: Scratch,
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
    /// The gradients of the output and of the input of the layer in hand. They swap roles at each layer.
    gradients: [Buffer; 2],
    random: Random,
}

impl Network {
    /// Random weights and biases, uniform within `±1/√fan-in` as in PyTorch. `random` also drives dropout.
    pub fn new(architecture: &Architecture, update: Update, mut random: Random) -> Self {
        let mut stage = |&layer: &Layer| {
            let operation = layer.operation;
            let bound = (operation.fan_in() as f64).sqrt().recip();
            let draw = |_| ((2.0 * random.uniform() - 1.0) * bound) as f32;
            let values: Vec<f32> = (0..operation.weights() + operation.biases()).map(draw).collect();
            let mut parameters = Parameters::new(&values, update);
            parameters.weights = operation.weights();
            let (input, mask, scratch) = Default::default();
            Stage { layer, parameters, input, mask, scratch }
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

    /// Computes with these instructions, not the fastest.
    pub fn with_instructions(mut self, instructions: Instructions) -> Self {
        self.stages.iter_mut().for_each(|stage| stage.parameters.instructions = instructions);
        self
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
        let (Stage { layer, input, .. }, width) = (&mut self.stages[0], inputs.columns());
        let batch = input.resize(rows.len() * width);
        match layer.operation {
            Operation::Convolution(shape) if mode == Mode::Training && self.architecture.shift > 0 => {
                for (copy, &row) in batch.chunks_exact_mut(width).zip(rows) {
                    copy_shifted(
                        inputs.row(row),
                        copy,
                        shape.image,
                        self.architecture.shift,
                        &mut self.random,
                    );
                }
            }
            _ => {
                let work = 10 * batch.len();
                let size = share_rows(work, rows.len());
                share(work, batch.chunks_mut(size * width).zip(rows.chunks(size)), |(batch, rows)| {
                    for (copy, &row) in batch.chunks_exact_mut(width).zip(rows) {
                        copy.copy_from_slice(inputs.row(row));
                    }
                });
            }
        }
        self.propagate(rows.len(), mode)
    }

    /// The outputs of the last forward pass.
    pub fn output(&self) -> &Matrix {
        &self.output
    }

    fn propagate(&mut self, rows: usize, mode: Mode) -> &Matrix {
        self.output.resize(rows, self.architecture.outputs());
        let mut stages = if rows == 0 { &mut [] } else { &mut self.stages[..] };
        while let [Stage { layer, parameters, input, mask, scratch }, later @ ..] = stages {
            let drops = mode == Mode::Training && layer.dropout > 0.0;
            dropout::draw(mask.resize(if drops { input.len() } else { 0 }), layer.dropout, &mut self.random);
            dropout::apply(input, mask);
            let output = match later.first_mut() {
                Some(next) => next.input.resize(rows * layer.operation.outputs()),
                None => self.output.values_mut(),
            };
            let (weights, bias) = parameters.values.split_at(parameters.weights);
            let pass = Pass { instructions: parameters.instructions, weights, bias, relu: layer.relu, input };
            pass.forward(&layer.operation, scratch, output);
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
        self.input_gradient.values_mut().copy_from_slice(
            &self.gradients[self.stages.len() % 2][..gradient.rows() * self.architecture.inputs()],
        );
        &self.input_gradient
    }

    fn backpropagate(&mut self, gradient: &Matrix, to_input: bool) {
        let shape = |matrix: &Matrix| (matrix.rows(), matrix.columns());
        assert_eq!(shape(gradient), shape(&self.output), "the gradient must fit the last forward pass");
        let [above, below] = &mut self.gradients;
        let (mut above, mut below) = (above, below);
        above.resize(gradient.values().len()).copy_from_slice(gradient.values());
        if gradient.rows() == 0 {
            return;
        }
        let mut output = self.output.values();
        for (position, stage) in self.stages.iter_mut().enumerate().rev() {
            let Stage { layer, parameters, input, mask, scratch } = stage;
            let accumulate = std::mem::replace(&mut parameters.has_gradient, true);
            let (weights, bias) = parameters.values.split_at(parameters.weights);
            let (into_weights, into_bias) = parameters.gradient.split_at_mut(parameters.weights);
            if !accumulate {
                into_bias.fill(0.0);
            }
            let wanted = to_input || position > 0;
            below.resize(if wanted { input.len() } else { 0 });
            let gradients = Gradients {
                output: above,
                weights: into_weights,
                bias: into_bias,
                accumulate,
                input: wanted.then_some(below),
            };
            let pass = Pass { instructions: parameters.instructions, weights, bias, relu: layer.relu, input };
            pass.backward(&layer.operation, scratch, output, gradients);
            dropout::apply(below, mask);
            (above, below) = (below, above);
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
