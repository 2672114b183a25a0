//! The characters' autoencoder baseline: the paper's network is pre-trained to rebuild each image through
//! its mirror image, and then fine-tuned on the labels. It uses no side data, so it is no Sidelight pattern.

use sidelight::{ImageShape, Optimizer, Result, Run};
use sidelight_engines::linear::argmax;
use sidelight_engines::matrix::Matrix;
use sidelight_engines::net::{Architecture, Batches, Loss, Mode, Network, Schedule, Targets, Update};

/// The paper's training: Nesterov momentum at this rate, on batches of this size.
pub const LEARNING_RATE: f64 = 0.003;
pub const BATCH_SIZE: usize = 20;
/// The paper's network: two convolutions, and a dense layer with dropout before and after.
const FILTERS: [usize; 2] = [32, 32];
const KERNEL: usize = 5;
const WIDTH: usize = 32;
const DROPOUT: f32 = 0.5;

/// An encoder, and the images that it learns from.
#[derive(Clone)]
pub struct Autoencoder<'a> {
    encoder: Network,
    images: &'a Matrix,
    epochs: usize,
}

/// What a network on top of the encoder should give, and for which rows.
struct Objective<'a> {
    loss: Loss,
    scale: f32,
    targets: Targets<'a>,
    rows: Vec<usize>,
}

fn update() -> Update {
    Optimizer::Nesterov.into()
}

impl<'a> Autoencoder<'a> {
    /// Trains the encoder on the mean squared error of the rebuilt pixels.
    pub fn pretrain(images: &'a Matrix, shape: ImageShape, epochs: usize, run: &Run) -> Result<Self> {
        let layers = Architecture::convolutions(shape, &FILTERS, KERNEL, 0)
            .then_dense(WIDTH, DROPOUT)
            .relu_output(true);
        let mut own =
            Self { encoder: Network::new(&layers, update(), run.random("encoder")), images, epochs };
        let mut decoder = Network::new(&layers.mirrored(WIDTH), update(), run.random("decoder"));
        let pixels = Objective {
            loss: Loss::Squared,
            scale: 2.0 / images.columns() as f32,
            targets: images.into(),
            rows: (0..images.rows()).collect(),
        };
        own.descend(&mut decoder, &pixels, true, run)?;
        Ok(own)
    }

    /// Trains a head on the `classes` of the `labelled` rows, then the encoder with it, and classifies `test`.
    pub fn classify(
        mut self,
        classes: &[u32],
        labelled: Vec<usize>,
        test: &Matrix,
        run: &Run,
    ) -> Result<Vec<u32>> {
        let count = classes.iter().max().map_or(0, |&last| last as usize + 1);
        let layer = Architecture::linear(WIDTH, count).input_dropout(DROPOUT);
        let mut head = Network::new(&layer, update(), run.random("head"));
        let labels =
            Objective { loss: Loss::Softmax, scale: 1.0, targets: Targets::Classes(classes), rows: labelled };
        self.descend(&mut head, &labels, false, run)?;
        self.descend(&mut head, &labels, true, run)?;
        let scores = head.affine(0).apply(&self.encoder.freeze().transform(test));
        Ok(scores.iter_rows().map(|row| argmax(row) as u32).collect())
    }

    fn descend(
        &mut self,
        top: &mut Network,
        objective: &Objective<'_>,
        with_encoder: bool,
        run: &Run,
    ) -> Result<()> {
        let Objective { loss, scale, targets, rows } = objective;
        let mut batches = Batches::new(rows.clone(), BATCH_SIZE, run.random("batches"));
        let (steps, mut gradient) = (self.epochs * batches.per_epoch(), Matrix::default());
        self.encoder.restart(update());
        top.restart(update());
        for step in 0..steps {
            run.check()?;
            let (rows, rate) = (batches.draw(), Schedule::Drop.rate(LEARNING_RATE as f32, step, steps));
            let outputs =
                top.forward(self.encoder.forward_rows(self.images, rows, Mode::Training), Mode::Training);
            loss.evaluate(outputs, *targets, rows, None, *scale, &mut gradient);
            let slopes = top.backward_to_input(&gradient);
            if with_encoder {
                self.encoder.backward(slopes);
                self.encoder.step(rate);
            }
            top.step(rate);
        }
        Ok(())
    }
}
