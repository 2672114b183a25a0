//! The few unlike models of all rows that suit a table and its side data, cheapest first.
//!
//! Each has the prior 1, but the variants of one plain learner share theirs. `benchmarks/ablation.py` measures what each earns.

use super::embedded::{adapted_to_embeddings, add_for_embeddings};
use super::signals::{adapted_to_signals, add_for_signals};
use super::{BOOSTED, Listed, RIDGE_AND_BOOSTED};
use crate::data::limits::GROUP_ROWS;
use crate::encoder::EncoderOptions;
use crate::learners::Ridge;
use crate::likelihood::Distribution;
use crate::patterns::{Direct, Distillation, MultiTask, Propagation, SlowFeatures, Teacher, Transformation};
use crate::search::pooled::{SideRelation, side_relation};
use crate::search::{Member, Options, PooledInputs};
use crate::side::{MainLoss, Pattern, PatternKind, Problem, Procedure};
use crate::tasks::LearnerKind;
use crate::{ImageShape, Result, Run, ensure};

/// From this many labels on, flexible models that learn from the labels alone are worth their cost on tables.
const MANY_LABELS: usize = 300;
/// Labels are made for other rows only if there is at least one such row for every two labelled ones.
pub const UNLABELLED_SHARE: f64 = 0.5;
/// The centres of a kernel, for each class. On the tables of `benchmarks/ablation.py`, 250 do no better.
const CENTRES_PER_CLASS: f64 = 100.0;
/// Enough that few clusters of side data hold two classes.
const CLUSTERS_PER_CLASS: usize = 6;

/// The candidates that `options` leave open, each with its prior as its `weight`. There is at least one, and only one if they
/// leave nothing open.
pub fn pooled_candidates(inputs: &PooledInputs<'_>, options: &Options, run: &Run) -> Result<Vec<Member>> {
    let options = &with_linear_learner(options);
    let mut list = List { inputs, options, members: Vec::new() };
    match options.pattern.as_deref() {
        Some(patterns) if options.learner.is_nonlinear() => list.chosen_learner_on(patterns),
        Some([]) => {
            list.plain(true);
            list.suit_columns(false);
        }
        Some(patterns) => list.given(patterns),
        None if list.encoder_is_costly() && !options.learner.is_nonlinear() => list.one_costly(),
        None => list.screened(run)?,
    }
    ensure!(
        !list.members.is_empty(),
        Options,
        "no model fits these options; leave the encoder, the learner or the loss automatic"
    );
    Ok(list.members)
}

/// A linear learner is the linear encoder, unless another was given, under its loss.
fn with_linear_learner(options: &Options) -> Options {
    let mut options = options.clone();
    if options.learner != LearnerKind::Auto
        && !options.learner.is_nonlinear()
        && options.encoder == EncoderOptions::Auto
    {
        options.encoder = EncoderOptions::linear();
    }
    options.loss = match (options.loss, options.learner) {
        (MainLoss::Auto, LearnerKind::Ridge) => MainLoss::Squared,
        (MainLoss::Auto, LearnerKind::Logistic) => MainLoss::Softmax,
        (given, _) => given,
    };
    options
}

/// The candidates that use no side data: the plain ones, and those that use unlabelled rows.
pub fn controls(inputs: &PooledInputs<'_>, options: &Options) -> Vec<Member> {
    let mut list = List { inputs, options, members: Vec::new() };
    if options.learner.is_nonlinear() {
        list.chosen_learner(false);
        return list.members;
    }
    if list.tries_frozen() {
        list.frozen();
        list.members.retain(|member| member.pattern.is_empty());
    }
    list.plain(true);
    if !list.encoder_is_costly() {
        list.unlabelled();
    }
    list.suit_columns(true);
    list.members
}

/// The pattern for a network that can be trained only once. Clusters of wide side data are a
/// far easier target than its numbers, and tend to follow the classes.
pub fn pattern_for_one_network(problem: &Problem<'_>, classes: Option<usize>) -> Pattern {
    let wide = problem.side.as_ref().is_some_and(|side| side.columns() >= 8);
    let clusters = classes.filter(|_| wide).map(|classes| (CLUSTERS_PER_CLASS * classes).clamp(16, 256));
    MultiTask::default().clusters(clusters.map(|count| count.min(problem.rows() / 8).max(2))).into()
}

/// What the variants of one plain learner have in common: their encoder's kind, and their learner's if that is not linear.
fn kind_of(member: &Member) -> (&'static str, Option<LearnerKind>) {
    let learner = Listed::find(member.learner.as_deref(), member.loss).ok().filter(|own| !own.is_linear());
    (member.encoder.name(), learner.map(|own| own.kind))
}

pub(super) struct List<'a, 'p> {
    pub inputs: &'a PooledInputs<'p>,
    pub options: &'a Options,
    pub members: Vec<Member>,
}

impl List<'_, '_> {
    /// With the patterns left open, those that the side data suits.
    fn screened(&mut self, run: &Run) -> Result<()> {
        let rows = &self.inputs.rows;
        let relation = match rows.whole.side {
            None => SideRelation::Nothing,
            Some(_) if rows.whole.image.is_some() || !run.keeps("side screen") => SideRelation::Inputs,
            Some(_) => side_relation(rows, run)?,
        };
        let uses_side = relation != SideRelation::Nothing;
        if self.options.learner.is_nonlinear() {
            self.chosen_learner(uses_side)
        } else {
            self.automatic(uses_side)
        }
        if relation == SideRelation::Residuals {
            let can_use = |pattern: &Pattern| match &pattern.kind {
                PatternKind::Distillation(options) => options.teacher == Teacher::Both,
                PatternKind::Propagation(options) => !options.with_side,
                PatternKind::Direct(_) | PatternKind::MultiTask(_) => false,
                _ => true,
            };
            self.members.retain(|member| member.pattern.iter().all(can_use));
        }
        Ok(())
    }

    /// With nothing given but perhaps a linear encoder.
    fn automatic(&mut self, uses_side: bool) {
        self.plain(!uses_side);
        // Numbers vary within a cluster, so they gain nothing by spreading. Embeddings and signals have their own way to spread.
        let Problem { embeddings, signals, .. } = &self.inputs.rows.whole;
        let is_open = self.options.leaves_model_open() && embeddings.is_none() && signals.is_none();
        if self.classes().is_some() && (uses_side || is_open) {
            self.unlabelled();
        }
        if uses_side {
            self.side();
            self.side_with_learners();
        }
        if self.inputs.rows.whole.sequence.is_some() {
            self.temporal();
        }
        self.suit_columns(true);
    }

    /// Adapts the members to embeddings and to signals, and adds those that only such columns call for.
    fn suit_columns(&mut self, may_spread: bool) {
        self.members = adapted_to_embeddings(std::mem::take(&mut self.members), self.inputs, self.options);
        add_for_embeddings(&mut self.members, self.inputs, self.options, may_spread);
        self.members = adapted_to_signals(std::mem::take(&mut self.members), self.inputs, self.options);
        add_for_signals(&mut self.members, self.inputs, self.options, may_spread);
    }

    /// Whether a caller's module is tried as it came: unless the options say how to train it.
    fn tries_frozen(&self) -> bool {
        let Options { encoder, procedure, loss, optimizer, learning_rate, epochs, .. } = self.options;
        let is_open = (*procedure, *loss, *optimizer, *learning_rate, *epochs)
            == (Procedure::Auto, MainLoss::Auto, None, None, None);
        is_open && matches!(encoder, EncoderOptions::External { .. })
    }

    /// Adds a candidate, changed to honour whatever the options fix.
    fn add(&mut self, pattern: Vec<Pattern>, procedure: Procedure, encoder: EncoderOptions, loss: MainLoss) {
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
            weight: 1.0,
            ..Member::default()
        };
        self.push(member);
    }

    pub(super) fn push(&mut self, member: Member) {
        let has_one_centre = self.options.encoder == EncoderOptions::Auto
            && matches!(member.encoder, EncoderOptions::Kernel { .. })
            && !self.inputs.has_rows_for_kernel();
        if !has_one_centre && !self.members.iter().any(|other| other.is_same_model(&member)) {
            self.members.push(member);
        }
    }

    pub(super) fn classes(&self) -> Option<usize> {
        self.inputs.rows.target.classes()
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

    pub(super) fn kernel(&self) -> EncoderOptions {
        let landmarks = CENTRES_PER_CLASS
            * self.inputs.rows.target.outputs().clamp(2, 10) as f64
            * self.options.effort.sqrt();
        EncoderOptions::kernel_with((landmarks as usize).clamp(100, 4000), 1.0)
    }

    pub(super) fn network(&self) -> EncoderOptions {
        match self.inputs.rows.whole.image {
            Some(ImageShape { height, width, .. }) => {
                let side = height.min(width);
                // On the characters (`benchmarks/characters_auto.py`), four narrow layers are as accurate as 32, 64 and 128
                // filters, in under half the time. On small digits a further pooling loses accuracy.
                let filters = if side < 24 { vec![32, 64] } else { vec![16, 32, 64, 64] };
                EncoderOptions::conv_with(filters, 3, 128, 0.2).with_shift(side / 10)
            }
            None => EncoderOptions::dense([128, 64], 0.0),
        }
    }

    /// `alone` says that no side model will compete, so that a network is worth its cost on few images.
    fn plain(&mut self, alone: bool) {
        let labelled = self.inputs.rows.labelled();
        let open = self.options.encoder == EncoderOptions::Auto;
        let glm = super::glm_member(&self.inputs.rows, self.options);
        if !open {
            // Whoever names a distribution and a linear model means the generalised one.
            if glm.is_none() || self.options.distribution == Distribution::Auto {
                let loss = if glm.is_some() { MainLoss::Squared } else { self.loss_for_given_encoder() };
                self.add(Vec::new(), Procedure::Auto, EncoderOptions::Auto, loss);
            }
            return glm.into_iter().for_each(|member| self.push(member));
        }
        let linear = EncoderOptions::linear;
        self.add(Vec::new(), Procedure::Auto, linear(), MainLoss::Squared);
        self.add(Vec::new(), Procedure::Auto, linear(), self.narrow_loss());
        glm.into_iter().for_each(|member| self.push(member));
        // A process is a kernel model that also learns its scales.
        if self.learners().is_empty() {
            self.add(Vec::new(), Procedure::Auto, self.kernel(), MainLoss::Squared);
        }
        // A leaf has five rows, so trees cannot single out a class with fewer labels.
        let can_split = labelled >= GROUP_ROWS * self.inputs.rows.target.outputs().max(2);
        for learner in self.learners().into_iter().filter(|own| can_split || own.kind != LearnerKind::Trees) {
            self.add_learner(Vec::new(), learner.name, None);
            // Where a trend and a curve add up, this one wins, and carries the trend past the training rows.
            if learner.name == BOOSTED && self.classes().is_none() {
                self.add_learner(Vec::new(), RIDGE_AND_BOOSTED, None);
            }
        }
        let enough = alone || labelled >= 25 * self.inputs.rows.target.outputs().max(20);
        let is_worth_it = match self.inputs.rows.whole.image {
            Some(_) => enough,
            // Where they are affordable, the other learners do better on tables.
            None => {
                labelled >= MANY_LABELS && (self.learners().is_empty() || !self.inputs.rows.has_all_labels())
            }
        };
        if is_worth_it && self.tries_networks() {
            self.add(Vec::new(), Procedure::Auto, self.network(), MainLoss::Auto);
        }
        let kinds: Vec<_> = self.members.iter().map(kind_of).collect();
        for (member, kind) in self.members.iter_mut().zip(&kinds) {
            member.weight /= kinds.iter().filter(|&other| other == kind).count() as f64;
        }
    }

    /// A lone plain model is tuned in full; one among others takes the quick head.
    fn loss_for_given_encoder(&self) -> MainLoss {
        let alone = self.options.pattern.is_some() || self.inputs.rows.whole.side.is_none();
        if alone || self.encoder_is_costly() { MainLoss::Auto } else { self.narrow_loss() }
    }

    fn with_made_labels(&mut self, maker: impl Into<Pattern>, encoder: EncoderOptions) {
        self.add(vec![maker.into()], Procedure::Auto, encoder, MainLoss::Squared);
    }

    fn unlabelled(&mut self) {
        if self.inputs.has_unlabelled_rows() {
            self.with_made_labels(Propagation::default().with_inputs(true).with_side(false), self.kernel());
        }
    }

    fn side(&mut self) {
        let classes = self.classes();
        let decoupled = Procedure::Decoupled;
        self.add(vec![Direct::default().into()], decoupled, EncoderOptions::linear(), self.narrow_loss());
        if self.inputs.rows.has_all_labels()
            && self.inputs.rows.whole.features.columns() <= Ridge::MAX_FEATURES
        {
            self.with_made_labels(Distillation::default(), EncoderOptions::linear());
        }
        if self.inputs.has_unlabelled_rows() {
            self.with_made_labels(Distillation::default(), self.kernel());
            // Otherwise a process is that teacher.
            if self.learners().is_empty() {
                self.with_made_labels(Distillation::default().teacher(Teacher::Both), self.kernel());
            }
        }
        if classes.is_some() && self.inputs.has_unlabelled_rows() {
            self.with_made_labels(Propagation::default(), self.kernel());
            self.with_made_labels(Propagation::default().with_inputs(true), self.kernel());
        }
        if self.inputs.rows.whole.image.is_some() && self.options.encoder == EncoderOptions::Auto {
            return self.side_for_images();
        }
        // The candidates with a process and trees do as well, in a third of the time.
        if self.learners().is_empty() {
            let encoder = if self.tries_networks() { self.network() } else { self.kernel() };
            self.add(vec![Direct::default().with_inputs(true).into()], decoupled, encoder, MainLoss::Squared);
        }
    }

    /// One convolutional network learns the side data's clusters, and several heads share it. Another, trained
    /// afresh for each fold, learns the classes that spread over the side data.
    fn side_for_images(&mut self) {
        let shape = self.side_pattern();
        let makers = [None, Some(Distillation::default().into()), Some(Propagation::default().into())];
        let is_shared = self.inputs.can_spare_labelled_rows;
        for maker in makers.into_iter().filter(|maker| maker.is_none() || is_shared) {
            let patterns = maker.into_iter().chain([shape.clone()]).collect();
            self.add(patterns, Procedure::Decoupled, self.network(), MainLoss::Squared);
        }
        if is_shared && self.classes().is_some() && self.options.effort >= 1.0 {
            self.add(vec![Propagation::default().into()], Procedure::Auto, self.network(), MainLoss::Auto);
        }
    }

    pub(super) fn side_pattern(&self) -> Pattern {
        pattern_for_one_network(&self.inputs.rows.whole, self.classes())
    }

    /// A network that the user chose: plain, and with side data if there is any. A convolutional one is
    /// trained once, since folds would multiply its cost.
    fn one_costly(&mut self) {
        let dense = matches!(self.options.encoder, EncoderOptions::Dense { .. });
        if self.tries_frozen() {
            self.frozen();
            return match self.inputs.rows.whole.side {
                _ if self.options.effort < 0.5 => {}
                Some(_) => self.add(
                    vec![self.side_pattern()],
                    Procedure::Decoupled,
                    EncoderOptions::Auto,
                    self.narrow_loss(),
                ),
                None => self.plain(true),
            };
        }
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
                );
                self.add(
                    vec![Direct::default().into()],
                    Procedure::Decoupled,
                    EncoderOptions::Auto,
                    MainLoss::Squared,
                );
            }
            self.add(vec![pattern], Procedure::Auto, EncoderOptions::Auto, MainLoss::Auto);
        }
    }

    fn temporal(&mut self) {
        let loss = self.narrow_loss();
        self.add(vec![SlowFeatures::default().into()], Procedure::Decoupled, EncoderOptions::linear(), loss);
        if self.inputs.rows.whole.side.is_some() {
            let actions = Transformation::default().difference(true);
            self.add(vec![actions.into()], Procedure::Decoupled, EncoderOptions::linear(), loss);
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
            return self.add(patterns.to_vec(), Procedure::Auto, EncoderOptions::Auto, MainLoss::Auto);
        }
        let mut encoders = vec![EncoderOptions::linear(), self.kernel()];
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
            self.add(patterns.to_vec(), procedure, encoder, loss);
        }
        if let ([maker], []) = (patterns, &shaping[..]) {
            self.boosted_student(maker);
        }
        if label_free && !shaping.is_empty() {
            let encoder = if self.tries_networks() { self.network() } else { EncoderOptions::linear() };
            self.add(patterns.to_vec(), Procedure::Simultaneous, encoder.clone(), MainLoss::Auto);
            // Where both problems are convex, fine-tuning only unlearns the side data.
            if self.encoder_is_costly()
                || (self.tries_networks() && self.inputs.rows.labelled() >= MANY_LABELS)
            {
                self.add(patterns.to_vec(), Procedure::Finetune, encoder, MainLoss::Auto);
            }
        }
    }
}
