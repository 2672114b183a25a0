//! The checks of a pattern's options that need no data.

use super::kinds::{PairSource, TransformationVariant};
use super::{Pattern, PatternKind};
use crate::{Result, ensure};

/// The most clusters, kernel features, neighbours or units that an option may ask for.
const MOST: usize = 16_384;

impl Pattern {
    /// Refuses options that are out of range or do not go together.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        let name = self.name();
        let positive = |option: &str, value: f64| {
            let sound = value > 0.0 && value.is_finite();
            ensure!(sound, Options, "{name}: {option} is {value}; give a finite number above 0");
            Ok(())
        };
        let count = |option: &str, value: usize, least: usize| {
            let sound = (least..=MOST).contains(&value);
            ensure!(sound, Options, "{name}: {option} is {value}; give a number from {least} to {MOST}");
            Ok(())
        };
        let clusters = |value: Option<usize>| value.map_or(Ok(()), |value| count("clusters", value, 2));
        let layers = |hidden: &Option<Vec<usize>>| {
            hidden.iter().flatten().try_for_each(|&width| count("a hidden layer's width", width, 1))
        };
        self.weight.map_or(Ok(()), |weight| positive("weight", weight))?;
        if let Some([start, end]) = self.slice {
            let sound = start < end && end <= MOST;
            ensure!(sound, Options, "{name}: the slice is {start} to {end}; give start < end ≤ {MOST}");
            ensure!(
                self.has_term(),
                Options,
                "{name} does not act on the representation; leave out its slice"
            );
        }
        match &self.kind {
            PatternKind::Direct(options) => {
                let both = options.clusters.is_some() && options.knowledge_transfer.is_some();
                ensure!(!both, Options, "{name}: give clusters or knowledge_transfer, not both");
                options.knowledge_transfer.map_or(Ok(()), |value| count("knowledge_transfer", value, 1))?;
                clusters(options.clusters)
            }
            PatternKind::MultiTask(options) => clusters(options.clusters),
            PatternKind::MultiView(options) => {
                let dropout = options.dropout;
                let sound = (0.0..1.0).contains(&dropout);
                ensure!(sound, Options, "{name}: dropout is {dropout}; give at least 0 and less than 1");
                layers(&options.hidden)
            }
            PatternKind::MultiViewPrediction(options) => layers(&options.hidden),
            PatternKind::Similarity(options) => {
                let read = matches!(options.source, PairSource::Auto | PairSource::Listed);
                ensure!(
                    read || !self.lists_pairs(),
                    Options,
                    "{name}: pairs are listed, so use source \"listed\""
                );
                positive("margin", options.margin)?;
                count("neighbours", options.neighbours, 1)
            }
            PatternKind::Transformation(options) => {
                let is = |variant| options.variant == variant;
                let form = options.local || options.magnitude || options.continuous.is_some();
                ensure!(
                    !form || is(TransformationVariant::Consistent),
                    Options,
                    "{name}: continuous, local and magnitude are forms of variant \"consistent\"; choose it"
                );
                let sound = !options.difference || is(TransformationVariant::Predict);
                ensure!(sound, Options, "{name}: difference is a form of variant \"predict\"; choose it");
                Ok(())
            }
            PatternKind::LabelDistance(options) => {
                let one = options.costs.is_empty() != options.hierarchy.is_empty();
                ensure!(one, Options, "{name}: give either costs, a matrix over the classes, or a hierarchy");
                let sound = options.costs.iter().flatten().all(|cost| (0.0..1e30).contains(cost));
                ensure!(sound, Options, "{name}: every cost must be finite and at least 0");
                Ok(())
            }
            PatternKind::Slack(options) => {
                positive("cost", options.cost)?;
                positive("capacity", options.capacity)
            }
            PatternKind::Distillation(options) => {
                let imitation = options.imitation;
                let sound = (0.0..=1.0).contains(&imitation);
                ensure!(sound, Options, "{name}: imitation is {imitation}; give a number from 0 to 1");
                positive("temperature", options.temperature.unwrap_or(1.0))
            }
            PatternKind::Propagation(options) => count("neighbours", options.neighbours, 1),
            _ => Ok(()),
        }
    }
}
