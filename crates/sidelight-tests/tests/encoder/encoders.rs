//! Encoders from their options to their files.

use serde_json::json;
use sidelight::internals::encoder::{BoxedEncoder, FittedEncoder, Module};
use sidelight::internals::store::{to_bytes, unpack};
use sidelight::{EncoderOptions, Error, ImageShape, Result};
use sidelight_engines::linear::Affine;
use sidelight_engines::matrix::Matrix;
use sidelight_engines::net::{Architecture, Loss, Mode, Network, Optimizer, Update};
use sidelight_engines::random::Random;

use super::{blueprint, distance, encoder, image, network, normal};

/// One of our own networks, as a caller's module.
struct Wrapped(Network);

impl Module for Wrapped {
    fn copy(&self) -> Result<Box<dyn Module>> {
        Ok(Box::new(Self(self.0.clone())))
    }

    fn start(&mut self, update: Update, _: u64) -> Result<()> {
        self.0.restart(update);
        Ok(())
    }

    fn forward(&mut self, inputs: &Matrix, _: Option<ImageShape>) -> Result<Matrix> {
        Ok(self.0.forward(inputs, Mode::Training).clone())
    }

    fn backward(&mut self, gradient: &Matrix) -> Result<()> {
        self.0.backward(gradient);
        Ok(())
    }

    fn step(&mut self, rate: f32) -> Result<()> {
        self.0.step(rate);
        Ok(())
    }

    fn transform(&self, inputs: &Matrix, _: Option<ImageShape>) -> Result<Matrix> {
        Ok(self.0.freeze().transform(inputs))
    }

    fn state(&self) -> Result<Vec<u8>> {
        to_bytes(&self.0.affine(0))
    }

    fn load_state(&mut self, state: &[u8]) -> Result<()> {
        unpack(state)?.read().map(|affine| self.0.set_affine(0, &affine))
    }
}

fn module() -> Box<dyn Module> {
    Box::new(Wrapped(network(&Architecture::linear(36, 2))))
}

fn every_kind() -> [EncoderOptions; 5] {
    let mut kernel = EncoderOptions::kernel_with(16, 1.0);
    if let EncoderOptions::Kernel { centres_are_rows, .. } = &mut kernel {
        *centres_are_rows = true;
    }
    [
        EncoderOptions::linear(),
        kernel,
        EncoderOptions::dense([20, 2], 0.0),
        EncoderOptions::conv_with([8], 3, 2, 0.0),
        EncoderOptions::external(module()),
    ]
}

fn build<'a>(options: &EncoderOptions, features: &'a Matrix) -> Result<BoxedEncoder<'a>> {
    encoder(options, &blueprint(features, Some(image(6, 6, 1)), Optimizer::Adam))
}

/// The last loss of training towards `targets`.
fn train(encoder: &mut BoxedEncoder<'_>, targets: &Matrix, rate: f32) -> Result<f32> {
    let (rows, mut slopes, mut loss) = ((0..targets.rows()).collect::<Vec<_>>(), Matrix::default(), 0.0);
    for _ in 0..300 {
        let outputs = encoder.forward(&rows)?;
        loss = Loss::Squared.evaluate(outputs, targets.into(), &rows, None, 1.0, &mut slopes);
        encoder.backward(&slopes)?;
        encoder.step(rate)?;
    }
    Ok(loss)
}

#[test]
fn every_kind_learns_and_survives_a_file() -> Result<()> {
    let (features, targets) = (normal(16, 36, 1), normal(16, 2, 2));
    for options in every_kind() {
        let mut encoder = build(&options, &features)?;
        let before = encoder.freeze()?.transform(&features)?;
        assert!(train(&mut encoder, &targets, 0.02)? < 1e-3, "{options:?}");
        assert_eq!(build(&options, &features)?.freeze()?.transform(&features)?, before);

        let fitted = encoder.freeze()?;
        let mut loaded: FittedEncoder = unpack(&to_bytes(&fitted)?)?.read()?;
        loaded.check(36)?;
        assert!(loaded.check(35).is_err());
        assert_eq!(FittedEncoder::count_centres([&loaded]) > 0, options.name() == "kernel");
        assert_eq!(loaded.needs_module(), options.name() == "external");
        if loaded.needs_module() {
            assert!(loaded.transform(&features).unwrap_err().to_string().contains("encoder=module"));
            loaded.attach(&*module())?;
        }
        assert_eq!(loaded.transform(&features)?, fitted.transform(&features)?);
        assert!(distance(loaded.transform(&features)?.values(), targets.values()) < 0.03, "{options:?}");
    }
    Ok(())
}

#[test]
fn a_diverged_encoder_is_an_error() {
    let (features, targets) = (normal(16, 36, 1), normal(16, 2, 2));
    for options in every_kind() {
        let mut encoder = build(&options, &features).unwrap();
        let outcome = train(&mut encoder, &targets, 1e37).and_then(|_| encoder.freeze());
        assert!(matches!(outcome, Err(Error::Diverged(_))), "{options:?}");
    }
}

#[test]
fn the_default_convolution_is_the_papers_network() -> Result<()> {
    let features = Matrix::zeros(1, 1024);
    let encoder = EncoderOptions::conv().architecture(&blueprint(
        &features,
        Some(image(32, 32, 1)),
        Optimizer::Adam,
    ))?;
    assert_eq!(encoder.parameters() + Architecture::linear(32, 20).parameters(), 52_756);
    assert_eq!(encoder.layers().iter().map(|layer| layer.dropout).collect::<Vec<_>>(), [0.0, 0.0, 0.5]);
    Ok(())
}

#[test]
fn joined_encoders_equal_their_parts_in_turn() -> Result<()> {
    let features = normal(30, 6, 1);
    let affine =
        |from, to| FittedEncoder::Affine(Affine::new(normal(from, to, 2), normal(1, to, 3).into_values()));
    let kernel = EncoderOptions::kernel().fixed_features(&features, &Random::new(1))?;
    let beside = FittedEncoder::Beside(vec![FittedEncoder::Identity(2), affine(2, 3)]);
    let parts = [affine(6, 6), kernel.clone(), affine(kernel.width(), 4), affine(4, 2), beside, affine(5, 7)];
    let expected = parts.iter().try_fold(features.clone(), |rows, part| part.transform(&rows))?;
    let joined = parts.into_iter().fold(FittedEncoder::Identity(6), FittedEncoder::then);
    joined.check(6)?;
    assert!(distance(joined.transform(&features)?.values(), expected.values()) < 1e-4);
    Ok(())
}

#[test]
fn bad_options_name_their_cause() {
    let features = normal(4, 36, 1);
    let cases = [
        (EncoderOptions::dense([], 0.0), "number of widths is 0"),
        (EncoderOptions::dense([0, 3], 0.0), "width is 0"),
        (EncoderOptions::dense([3], f32::NAN), "dropout is NaN"),
        (EncoderOptions::dense([3], 1.0), "dropout is 1"),
        (EncoderOptions::dense([60_000, 60_000], 0.0), "the limit is"),
        (EncoderOptions::kernel_with(10, f64::NAN), "bandwidth is NaN"),
        (EncoderOptions::conv_with([4], 0, 4, 0.0), "kernel is 0"),
        (EncoderOptions::conv(), "needs images"),
        (serde_json::from_value(json!({"kind": "external"})).unwrap(), "only Python"),
    ];
    for (options, cause) in cases {
        let error = encoder(&options, &blueprint(&features, None, Optimizer::Adam)).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert!(serde_json::from_value::<EncoderOptions>(json!({"kind": "dense", "width": 3})).is_err());
}

#[test]
fn a_stored_network_with_impossible_shapes_is_refused() -> Result<()> {
    let features = normal(4, 36, 1);
    let sound = serde_json::to_value(build(&EncoderOptions::conv_with([8], 3, 9, 0.0), &features)?.freeze()?)
        .unwrap();
    for field in ["kernel", "filters", "image/height", "image/width", "image/channels"] {
        for value in [0, 7, 1 << 31, u64::MAX] {
            let mut changed = sound.clone();
            *changed.pointer_mut(&format!("/network/layers/0/operation/convolution/{field}")).unwrap() =
                value.into();
            assert!(
                serde_json::from_value::<FittedEncoder>(changed).unwrap().check(36).is_err(),
                "{field} = {value}"
            );
        }
    }
    for empty in [json!({"network": {"layers": []}}), json!({"chain": []}), json!({"beside": []})] {
        assert!(serde_json::from_value::<FittedEncoder>(empty).unwrap().check(36).is_err());
    }
    Ok(())
}
