//! The few unlike candidates for side data that suit its shape, cheapest first.

use super::Listed;
use crate::encoder::EncoderOptions;
use crate::learners::Ridge;
use crate::patterns::{Direct, Distillation, MultiTask, Propagation, SlowFeatures, Teacher, Transformation};
use crate::search::side::side_is_predictable;
use crate::search::{Member, SideInputs, SideOptions};
use crate::side::{MainLoss, Pattern, Problem, Procedure};
use crate::{ImageShape, Result, Run, ensure};

/// From this many labels on, networks that learn from the labels are worth their cost on tables.
const NETWORK_LABELS: usize = 300;
/// Labels are made for other rows only if there is at least one such row for every two labelled ones.
const UNLABELLED_SHARE: f64 = 0.5;
/// Enough that few clusters of side data hold two classes.
const CLUSTERS_PER_CLASS: usize = 6;

/// The candidates of a search. Each member's `weight` is its prior, and 1 is the usual.
pub struct SideCandidates {
    pub members: Vec<Member>,
    /// Why the side data is not among them, if it was given and is not.
    pub side_left_out: Option<&'static str>,
}

/// The candidates that `options` leave open. There is at least one, and only one if they leave nothing open.
pub fn side_candidates(inputs: &SideInputs<'_>, options: &SideOptions, run: &Run) -> Result<SideCandidates> {
    let mut list = List { inputs, options, members: Vec::new() };
    let mut side_left_out = None;
    match options.pattern.as_deref() {
        Some([]) => list.plain(true),
        Some(patterns) => list.given(patterns),
        None if list.encoder_is_costly() => list.one_costly(),
        None => {
            let has_side = inputs.rows.whole.side.is_some();
            let useful = has_side
                && (inputs.rows.whole.image.is_some() || side_is_predictable(&inputs.rows.sample, run)?);
            list.plain(!useful);
            if has_side {
                list.unlabelled();
            }
            if useful {
                list.side();
            } else if has_side {
                side_left_out = Some("the inputs predict none of it, so it has nothing to teach them");
            }
            if inputs.rows.whole.sequence.is_some() {
                list.temporal();
            }
        }
    }
    ensure!(
        !list.members.is_empty(),
        Options,
        "no model fits these options; leave the encoder or the loss automatic"
    );
    Ok(SideCandidates { members: list.members, side_left_out })
}

/// The candidates that use no side data: the plain ones, and those that use unlabelled rows.
pub fn controls(inputs: &SideInputs<'_>, options: &SideOptions) -> Vec<Member> {
    let mut list = List { inputs, options, members: Vec::new() };
    list.plain(true);
    if !list.encoder_is_costly() {
        list.unlabelled();
    }
    list.members
}

/// The pattern for a network that can be trained only once. Clusters of wide side data are a
/// far easier target than its numbers, and tend to follow the classes.
pub fn pattern_for_one_network(problem: &Problem<'_>, classes: Option<usize>) -> Pattern {
    let wide = problem.side.as_ref().is_some_and(|side| side.columns() >= 8);
    let clusters = classes.filter(|_| wide).map(|classes| (CLUSTERS_PER_CLASS * classes).clamp(16, 256));
    MultiTask::default().clusters(clusters.map(|count| count.min(problem.rows() / 8).max(2))).into()
}

struct List<'a, 'p> {
    inputs: &'a SideInputs<'p>,
    options: &'a SideOptions,
    members: Vec<Member>,
}

impl List<'_, '_> {
    /// Adds a candidate, changed to honour whatever the options fix.
    fn add(
        &mut self,
        pattern: Vec<Pattern>,
        procedure: Procedure,
        encoder: EncoderOptions,
        loss: MainLoss,
        prior: f64,
    ) {
        let options = self.options;
        let shapes_encoder = pattern.iter().any(|pattern| !pattern.makes_labels());
        let member = Member {
            procedure: if shapes_encoder && options.procedure != Procedure::Auto {
                options.procedure
            } else {
                procedure
            },
            pattern,
            encoder: if options.encoder == EncoderOptions::Auto { encoder } else { options.encoder.clone() },
            loss: if options.loss == MainLoss::Auto { loss } else { options.loss },
            penalty: options.penalty,
            weight: prior,
            learner: None,
        };
        self.push(member);
    }

    fn push(&mut self, member: Member) {
        if !self.members.iter().any(|other| other.is_same_model(&member)) {
            self.members.push(member);
        }
    }

    fn classes(&self) -> Option<usize> {
        Some(self.inputs.rows.target.outputs()).filter(|&outputs| outputs > 1)
    }

    /// The loss of a head on few features, where least squares would put the border between classes badly.
    fn narrow_loss(&self) -> MainLoss {
        if self.classes().is_some() { MainLoss::Softmax } else { MainLoss::Squared }
    }

    fn encoder_is_costly(&self) -> bool {
        !(self.options.encoder.is_linear() || self.options.encoder == EncoderOptions::Auto)
    }

    fn tries_networks(&self) -> bool {
        self.options.effort >= 0.5 && self.options.encoder == EncoderOptions::Auto
    }

    fn has_unlabelled_rows(&self) -> bool {
        let labelled = self.inputs.rows.labelled();
        self.inputs.rows.has_all_labels()
            && (self.inputs.rows.sample.rows() - labelled) as f64 >= UNLABELLED_SHARE * labelled as f64
    }

    /// Wide inputs and many classes need more centres.
    fn kernel(&self, bandwidth: f64) -> EncoderOptions {
        let rich = self.inputs.rows.whole.features.columns() > 64
            || self.classes().is_some_and(|classes| classes > 8);
        let landmarks = if rich { 1000.0 } else { 500.0 } * self.options.effort.sqrt();
        EncoderOptions::kernel_with((landmarks as usize).clamp(100, 4000), bandwidth)
    }

    fn network(&self) -> EncoderOptions {
        match self.inputs.rows.whole.image {
            Some(ImageShape { height, width, .. }) => {
                let side = height.min(width);
                let filters = [32, 64, 128].into_iter().take(if side < 24 { 2 } else { 3 });
                EncoderOptions::conv_with(filters.collect::<Vec<_>>(), 3, 128, 0.2).with_shift(side / 10)
            }
            None => EncoderOptions::dense([128, 64], 0.0),
        }
    }

    /// `alone` says that no side model will compete, so that a network is worth its cost on few images.
    fn plain(&mut self, alone: bool) {
        let (labelled, open) = (self.inputs.rows.labelled(), self.options.encoder == EncoderOptions::Auto);
        if !open {
            return self.add(
                Vec::new(),
                Procedure::Auto,
                EncoderOptions::Auto,
                self.loss_for_given_encoder(),
                1.0,
            );
        }
        let mut encoders = vec![
            (EncoderOptions::linear(), 1.0),
            (self.kernel(1.0), if self.classes().is_some() { 1.0 } else { 0.5 }),
        ];
        encoders.extend((labelled >= NETWORK_LABELS).then(|| (self.kernel(0.4), 0.5)));
        for (encoder, prior) in encoders {
            for learner in Listed::tried() {
                let suits_labels = learner.loss == MainLoss::Squared || self.classes().is_some();
                if !suits_labels || !(learner.on_kernel || encoder == EncoderOptions::linear()) {
                    continue;
                }
                let loss = if self.options.loss == MainLoss::Auto { learner.loss } else { self.options.loss };
                self.push(Member {
                    encoder: encoder.clone(),
                    loss,
                    learner: learner.name_in_recipe().filter(|_| loss == learner.loss),
                    penalty: self.options.penalty,
                    weight: prior * learner.prior,
                    ..Member::default()
                });
            }
        }
        let enough = match self.inputs.rows.whole.image {
            Some(_) => alone || labelled >= 25 * self.inputs.rows.target.outputs().max(20),
            None => labelled >= NETWORK_LABELS,
        };
        if enough && self.tries_networks() {
            self.add(Vec::new(), Procedure::Auto, self.network(), MainLoss::Auto, 1.0);
        }
    }

    /// A lone plain model is tuned in full; one among others takes the quick head.
    fn loss_for_given_encoder(&self) -> MainLoss {
        let alone = self.options.pattern.is_some() || self.inputs.rows.whole.side.is_none();
        if alone || self.encoder_is_costly() { MainLoss::Auto } else { self.narrow_loss() }
    }

    fn with_made_labels(&mut self, maker: impl Into<Pattern>, encoder: EncoderOptions, prior: f64) {
        self.add(vec![maker.into()], Procedure::Auto, encoder, MainLoss::Squared, prior);
    }

    fn unlabelled(&mut self) {
        if self.has_unlabelled_rows() {
            let prior = if self.classes().is_some_and(|classes| classes > 2) { 0.7 } else { 0.3 };
            self.with_made_labels(
                Propagation::default().with_inputs(true).with_side(false),
                self.kernel(1.0),
                prior,
            );
        }
    }

    fn side(&mut self) {
        let (classes, decoupled) = (self.classes(), Procedure::Decoupled);
        self.add(
            vec![Direct::default().into()],
            decoupled,
            EncoderOptions::linear(),
            self.narrow_loss(),
            1.0,
        );
        if self.inputs.rows.has_all_labels() {
            let both = Distillation::default().teacher(Teacher::Both);
            if self.inputs.rows.whole.features.columns() <= Ridge::MAX_FEATURES {
                let prior = if classes.is_some() { 0.5 } else { 1.5 };
                self.with_made_labels(Distillation::default(), EncoderOptions::linear(), prior);
            }
            if self.has_unlabelled_rows() {
                self.with_made_labels(Distillation::default(), self.kernel(1.0), 1.0);
                self.with_made_labels(both, self.kernel(1.0), 1.0);
            }
        }
        if let Some(classes) = classes.filter(|_| self.has_unlabelled_rows()) {
            let prior = if classes > 2 { 1.5 } else { 0.5 };
            self.with_made_labels(Propagation::default(), self.kernel(1.0), prior);
            self.with_made_labels(Propagation::default().with_inputs(true), self.kernel(1.0), prior);
        }
        if self.inputs.rows.whole.image.is_some() && self.options.encoder == EncoderOptions::Auto {
            return self.side_for_images();
        }
        let beside = || vec![Direct::default().with_inputs(true).into()];
        if self.tries_networks() {
            self.add(
                beside(),
                decoupled,
                self.network(),
                MainLoss::Squared,
                if classes.is_some() { 1.5 } else { 1.0 },
            );
            if self.inputs.rows.labelled() >= NETWORK_LABELS {
                self.add(
                    vec![MultiTask::default().into()],
                    Procedure::Simultaneous,
                    self.network(),
                    MainLoss::Auto,
                    1.0,
                );
            }
        } else {
            self.add(beside(), decoupled, self.kernel(1.0), MainLoss::Squared, 1.0);
        }
    }

    /// One convolutional network learns the side data's clusters, and several heads share it. Another, trained
    /// afresh for each fold, learns the classes that spread over the side data.
    fn side_for_images(&mut self) {
        let shape = self.side_pattern();
        let mut add = |maker: Option<Pattern>, prior| {
            let patterns = maker.into_iter().chain([shape.clone()]).collect();
            self.add(patterns, Procedure::Decoupled, self.network(), MainLoss::Squared, prior);
        };
        add(None, 4.0);
        if self.inputs.can_spare_labelled_rows {
            let makers = [Distillation::default().into(), Propagation::default().into()];
            let spread = if self.classes().is_some() { 16.0 } else { 1.0 };
            for (maker, prior) in makers.into_iter().zip([4.0, spread]) {
                let patterns = vec![maker, shape.clone()];
                self.add(patterns, Procedure::Decoupled, self.network(), MainLoss::Squared, prior);
            }
            if self.classes().is_some() && self.options.effort >= 1.0 {
                let patterns = vec![Propagation::default().into()];
                self.add(patterns, Procedure::Auto, self.network(), MainLoss::Auto, 2.0 * spread);
            }
        }
    }

    fn side_pattern(&self) -> Pattern {
        pattern_for_one_network(&self.inputs.rows.whole, self.classes())
    }

    /// A network that the user chose: plain, and with side data if there is any. A convolutional or
    /// external one is trained once, since folds would multiply its cost.
    fn one_costly(&mut self) {
        let dense = matches!(self.options.encoder, EncoderOptions::Dense { .. });
        if dense || self.inputs.rows.whole.side.is_none() {
            self.plain(true);
        }
        if self.inputs.rows.whole.side.is_some() {
            let pattern = self.side_pattern();
            if dense {
                self.add(
                    vec![pattern.clone()],
                    Procedure::Decoupled,
                    EncoderOptions::Auto,
                    self.narrow_loss(),
                    1.0,
                );
                self.add(
                    vec![Direct::default().into()],
                    Procedure::Decoupled,
                    EncoderOptions::Auto,
                    MainLoss::Squared,
                    1.0,
                );
            }
            self.add(vec![pattern], Procedure::Auto, EncoderOptions::Auto, MainLoss::Auto, 1.0);
        }
    }

    fn temporal(&mut self) {
        let loss = self.narrow_loss();
        self.add(
            vec![SlowFeatures::default().into()],
            Procedure::Decoupled,
            EncoderOptions::linear(),
            loss,
            0.5,
        );
        if self.inputs.rows.whole.side.is_some() {
            let actions = Transformation::default().difference(true);
            self.add(vec![actions.into()], Procedure::Decoupled, EncoderOptions::linear(), loss, 1.0);
        }
    }

    /// The user's patterns, under each encoder and procedure that is left open.
    fn given(&mut self, patterns: &[Pattern]) {
        let options = self.options;
        let shaping: Vec<&Pattern> = patterns.iter().filter(|pattern| !pattern.makes_labels()).collect();
        let label_free = !shaping.iter().any(|pattern| pattern.needs_labels());
        let one_choice =
            matches!(options.encoder, EncoderOptions::Conv { .. } | EncoderOptions::External { .. })
                || (options.encoder == EncoderOptions::Auto && self.inputs.rows.whole.image.is_some())
                || (options.encoder != EncoderOptions::Auto
                    && (options.procedure != Procedure::Auto
                        || shaping.is_empty()
                        || !label_free
                        || options.epochs.is_some()));
        if one_choice {
            return self.add(patterns.to_vec(), Procedure::Auto, EncoderOptions::Auto, MainLoss::Auto, 1.0);
        }
        let mut encoders = vec![EncoderOptions::linear(), self.kernel(1.0)];
        if self.tries_networks() && !shaping.is_empty() {
            encoders.push(self.network());
        }
        for encoder in encoders {
            let (procedure, loss) = match (shaping.is_empty(), label_free) {
                (true, _) => (Procedure::Auto, MainLoss::Squared),
                (false, true) if shaping.len() < patterns.len() => (Procedure::Decoupled, MainLoss::Squared),
                (false, true) => (Procedure::Decoupled, self.narrow_loss()),
                (false, false) => (Procedure::Auto, MainLoss::Auto),
            };
            self.add(patterns.to_vec(), procedure, encoder, loss, 1.0);
        }
        if label_free && !shaping.is_empty() {
            let encoder = if self.tries_networks() { self.network() } else { EncoderOptions::linear() };
            // A linear map has a closed form on all rows, which the labels seldom improve.
            let fixed = if options.encoder == EncoderOptions::Auto { &encoder } else { &options.encoder };
            let prior = if fixed.is_linear() { 0.03 } else { 1.0 };
            self.add(patterns.to_vec(), Procedure::Simultaneous, encoder.clone(), MainLoss::Auto, prior);
            // Where both problems are convex, fine-tuning only unlearns the side data.
            if self.encoder_is_costly()
                || (self.tries_networks() && self.inputs.rows.labelled() >= NETWORK_LABELS)
            {
                self.add(patterns.to_vec(), Procedure::Finetune, encoder, MainLoss::Auto, 1.0);
            }
        }
    }
}
