//! Features of the labelled rows, worked out once for the search and the final model.

use super::sample::Sample;
use crate::linear::Affine;
use crate::tasks::USUAL_OWN_PENALTY;
use crate::tasks::{Basis, Centring, Features, Labelled, Lessons, Member, Part, Pool, Reader, head_of};
use crate::{Learner, Result, Run, Transfer};

/// The labelled rows in one set of features.
pub struct Bench {
    pub basis: Basis,
    pub lessons: Lessons,
    pub pool: Option<Pool>,
}

pub struct Workshop<'a> {
    pub reader: &'a Reader,
    pub centring: &'a Centring,
    pub sample: &'a Sample,
    pieces: Vec<Labelled>,
    learner: Learner,
    benches: Vec<Bench>,
}

impl<'a> Workshop<'a> {
    /// Models will learn from `pieces` of the labelled rows of `sample`: first those of its sources.
    pub fn new(
        reader: &'a Reader,
        centring: &'a Centring,
        sample: &'a Sample,
        pieces: Vec<Labelled>,
        learner: Learner,
    ) -> Self {
        Self { reader, centring, sample, pieces, learner, benches: Vec::new() }
    }

    /// The bench for these features, with a pool of unlabelled rows if it is `for_self_training`.
    pub fn bench(&mut self, features: Features, for_self_training: bool, run: &Run) -> Result<&Bench> {
        let (tasks, sources) = (self.sample.representative(), self.sample.sources);
        let known = self.benches.iter().position(|bench| bench.basis.features == features);
        if known.is_none() {
            let basis = Basis::fit(features, self.reader, self.centring, tasks, run)?;
            let lessons = {
                // The pieces of an only source are all its own.
                let (own, others) =
                    self.pieces.split_at(if sources > 1 { sources } else { self.pieces.len() });
                Lessons::new(&basis, self.centring, own, others, run)?
            };
            self.benches.push(Bench { basis, lessons, pool: None });
        }
        let place = known.unwrap_or(self.benches.len() - 1);
        let Bench { basis, lessons, pool } = &mut self.benches[place];
        if for_self_training && pool.is_none() {
            *pool = Some(Pool::new((basis, lessons), self.centring, tasks, sources, run)?);
        }
        Ok(&self.benches[place])
    }

    /// The member's features, and its model for a task about which nothing is known.
    pub fn part(&mut self, member: &Member, own_penalty: Option<f64>, run: &Run) -> Result<Part> {
        let learner = self.learner;
        let Bench { basis, lessons, pool } = self.bench(member.features, member.self_training, run)?;
        let mut models: Vec<Affine> = match (member.transfer, learner) {
            (Transfer::Central, Learner::Ridge) => {
                vec![lessons.central(
                    |_| true,
                    (member.penalty, own_penalty.unwrap_or(USUAL_OWN_PENALTY)),
                    run,
                )?]
            }
            (_, Learner::Ridge) => {
                vec![lessons.ridge(&lessons.moments_once(&lessons.pooled(|_| true)), member.penalty)?]
            }
            _ => lessons.fit(&lessons.pooled(|_| true), learner, &[member.penalty], run)?,
        };
        if let Some(pool) = pool.as_ref().filter(|_| member.self_training) {
            models = pool.train(&models, |_, _| true, run)?;
        }
        let mut model = lessons.unwhiten(models.remove(0));
        model.scale(member.weight);
        Ok(Part { basis: basis.clone(), pooled: head_of(&model) })
    }
}
