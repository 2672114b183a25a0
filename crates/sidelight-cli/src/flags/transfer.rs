//! The flags that say how tasks are compared, and how they learn from each other.

use clap::Args;
use sidelight::{Adapt, DiscrepancyOptions, Estimate, Hypothesis, Options, Transfer};

#[derive(Debug, Args, Default, PartialEq)]
#[command(next_help_heading = "Comparing tasks")]
pub struct Comparing {
    /// The classifiers that try to tell tasks apart: linear, quadratic or kernel
    #[arg(long, value_name = "NAME")]
    hypothesis: Option<Hypothesis>,
    /// How their success is measured: auto, training, held-out or graded
    #[arg(long, value_name = "NAME")]
    estimate: Option<Estimate>,
    /// Project to this many columns first [default: only wide data is projected]
    #[arg(long, value_name = "N")]
    components: Option<usize>,
}

impl Comparing {
    pub fn fill(&self, options: &mut DiscrepancyOptions) {
        options.hypothesis = self.hypothesis.unwrap_or(options.hypothesis);
        options.estimate = self.estimate.unwrap_or(options.estimate);
        options.components = self.components.or(options.components);
    }
}

#[derive(Debug, Args, Default, PartialEq)]
#[command(next_help_heading = "Transfer between tasks (with --task)")]
pub struct Transferring {
    /// auto, weighted, nearest, pooled or central
    #[arg(long, value_name = "NAME")]
    transfer: Option<Transfer>,
    /// Whether a task's own unlabelled rows may change its model: auto or none
    #[arg(long, value_name = "NAME")]
    adapt: Option<Adapt>,
    /// The factor on A, which spreads each task over several sources
    #[arg(long, value_name = "FACTOR", allow_negative_numbers = true)]
    spread: Option<f64>,
    /// The factor on B, which spreads the load over all sources
    #[arg(long, value_name = "FACTOR", allow_negative_numbers = true)]
    load: Option<f64>,
    /// The discrepancy, from 0 to 2, past which `admit` asks for labels [default: learned]
    #[arg(long, value_name = "NUMBER", allow_negative_numbers = true)]
    threshold: Option<f64>,
    #[command(flatten)]
    comparing: Comparing,
}

impl Transferring {
    pub fn fill(&self, options: &mut Options) {
        options.transfer = self.transfer.unwrap_or(options.transfer);
        options.adapt = self.adapt.unwrap_or(options.adapt);

        options.spread = self.spread.or(options.spread);
        options.load = self.load.or(options.load);
        options.threshold = self.threshold.or(options.threshold);
        self.comparing.fill(&mut options.discrepancy);
    }
}
