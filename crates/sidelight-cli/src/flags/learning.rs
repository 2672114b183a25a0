//! The flags that say how a model is chosen and trained.

use std::path::{Path, PathBuf};

use clap::Args;
use sidelight::{
    ClassWeight, Distribution, Error, HalfLife, LearnerKind, MainLoss, Model, Optimizer, Options, Pattern,
    Procedure, Result, Scoring, SideModel,
};

use super::{Pretraining, parse};

/// Whatever is not given is chosen by validation on the labelled rows.
#[derive(Debug, Default, Args)]
#[command(next_help_heading = "The model (whatever is not given is chosen by validation)")]
pub struct Learning {
    #[arg(long, value_name = "NAME[:OPTIONS]", help = pattern_help())]
    pub pattern: Vec<String>,
    /// auto, simultaneous, decoupled or finetune
    #[arg(long, value_name = "NAME")]
    procedure: Option<Procedure>,
    /// auto, linear, kernel, dense or conv, with options such as dense:widths=128+32,dropout=0.1.
    /// With --task, it may also be the file of a side model whose representation is used
    #[arg(long, value_name = "NAME[:OPTIONS]")]
    pub encoder: Option<String>,
    #[command(flatten)]
    pretraining: Pretraining,
    /// What learns the labels: auto, linear, kernel, trees, ridge or logistic
    #[arg(long, value_name = "NAME")]
    learner: Option<LearnerKind>,
    /// The main loss: auto, softmax, hinge or squared
    #[arg(long, value_name = "NAME")]
    loss: Option<MainLoss>,
    /// nesterov or adam
    #[arg(long, value_name = "NAME")]
    optimizer: Option<Optimizer>,
    /// The optimiser's step size
    #[arg(long, value_name = "RATE", allow_negative_numbers = true)]
    learning_rate: Option<f64>,
    /// Rows a step
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,
    /// Exactly this many passes over the rows
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// With --time, how soon a label loses half its weight: auto, none, or a time, which for dates is in days
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    half_life: Option<HalfLife>,
    /// The L2 penalty of a linear model, on the loss summed over all labels
    #[arg(long, value_name = "NUMBER", allow_negative_numbers = true)]
    penalty: Option<f64>,
    /// `balanced`, or classes with their weights, such as yes=5,no=1
    #[arg(long, value_name = "WEIGHTS", value_parser = parse::class_weight, allow_hyphen_values = true)]
    class_weight: Option<ClassWeight>,
    /// What the search maximises, such as accuracy, roc_auc or r2 [default: the Brier score, or R²]
    #[arg(long, value_name = "NAME")]
    scoring: Option<Scoring>,
    /// The amount of work, as a multiple of the usual: from 0.01 to 100
    #[arg(long, value_name = "FACTOR", allow_negative_numbers = true)]
    effort: Option<f64>,
    /// Drop the candidates that have not finished after this long
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    time_limit: Option<f64>,
    /// How a regressor's labels vary: auto, normal, poisson, gamma or tweedie. The last three have a log link
    #[arg(long, value_name = "NAME")]
    distribution: Option<Distribution>,
    /// Let a regressor predict negative numbers though no label is one
    #[arg(long)]
    allow_negative: bool,
    /// Let a regressor keep every label, even an outlier
    #[arg(long)]
    trust_labels: bool,
    /// With `true`, the file holds raw training rows, side data and rare levels, so that partial-fit can fit it again
    #[arg(long, value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    retain_rows: Option<bool>,
    /// Whether a fit with no search holds rows out, for `predict --interval` [default: unless that trains a network again]
    #[arg(long, value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    intervals: Option<bool>,
    /// Fit what the search chose for this earlier model, with no search
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["pattern", "procedure", "encoder", "learner", "loss", "penalty"])]
    pub recipe: Option<PathBuf>,
}

fn pattern_help() -> String {
    let names: Vec<_> = Pattern::NAMES.chunks(5).map(|line| line.join(", ")).collect();
    format!(
        "How the side data is used: auto, none, or a pattern. Repeat it to train several together.\n\
         Options follow a colon, as in multi-task:clusters=32,columns=c_x*+c_y*; @FILE reads JSON.\n\
         The patterns: {}",
        names.join(",\n")
    )
}

/// A side model whose representation many tasks share.
pub fn load_encoder(path: &Path) -> Result<SideModel> {
    match Model::load(path)? {
        Model::Side(model) => Ok(model),
        _ => Err(Error::Options(format!(
            "{} is a model of many tasks; as an encoder, give a side model",
            path.display()
        ))),
    }
}

impl Learning {
    /// The defaults, but for the encoders that read text and images.
    pub fn with_pretraining(pretraining: Pretraining) -> Self {
        Self { pretraining, ..Self::default() }
    }

    /// The files that are read.
    pub fn paths(&self) -> Vec<PathBuf> {
        let patterns = self.pattern.iter().filter_map(|pattern| pattern.strip_prefix('@'));
        let encoder = self.encoder.as_deref().filter(|encoder| parse::encoder(encoder).is_err());
        patterns.chain(encoder).map(PathBuf::from).chain(self.recipe.clone()).collect()
    }

    /// The options of a model that `has_tasks` or has none, and its fitted encoder if one is named.
    pub fn options(&self, has_tasks: bool) -> Result<(Options, Option<SideModel>)> {
        let earlier = self.recipe.as_ref().map(Model::load).transpose()?;
        if earlier.as_ref().is_some_and(|model| model.tasks().is_some() != has_tasks) {
            let problem = if has_tasks {
                "a model for all rows; leave out --task"
            } else {
                "a many-task model; add --task"
            };
            return Err(Error::Options(format!("--recipe names {problem}")));
        }
        let mut options = earlier.as_ref().map(|model| model.recipe()).unwrap_or_default();
        let mut fitted = if let Some(Model::Tasks(model)) = &earlier { model.encoder() } else { None };
        if !self.pattern.is_empty() {
            options.pattern = parse::patterns(&self.pattern)?;
        }
        if let Some(encoder) = &self.encoder {
            match parse::encoder(encoder) {
                Err(_) if has_tasks && Path::new(encoder).exists() => {
                    fitted = Some(load_encoder(encoder.as_ref())?);
                }
                parsed => options.encoder = parsed?,
            }
        }
        options.pretrained = self.pretraining.choice()?.unwrap_or(options.pretrained);
        options.procedure = self.procedure.unwrap_or(options.procedure);
        options.loss = self.loss.unwrap_or(options.loss);
        options.optimizer = self.optimizer.or(options.optimizer);
        options.learning_rate = self.learning_rate.or(options.learning_rate);
        options.batch_size = self.batch_size.or(options.batch_size);
        options.epochs = self.epochs.or(options.epochs);
        options.penalty = self.penalty.or(options.penalty);
        options.half_life = self.half_life.unwrap_or(options.half_life);
        options.class_weight = self.class_weight.clone().unwrap_or(options.class_weight);
        options.scoring = self.scoring.unwrap_or(options.scoring);
        options.intervals = self.intervals.or(options.intervals);
        options.time_limit = self.time_limit.or(options.time_limit);
        options.learner = self.learner.unwrap_or(options.learner);
        options.effort = self.effort.unwrap_or(options.effort);
        options.distribution = self.distribution.unwrap_or(options.distribution);
        options.allow_negative |= self.allow_negative;
        options.trust_labels |= self.trust_labels;
        options.retain_rows = self.retain_rows.unwrap_or(options.retain_rows);
        Ok((options, fitted))
    }
}
