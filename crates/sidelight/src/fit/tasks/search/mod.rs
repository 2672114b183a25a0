//! The search behind "auto" for many tasks: leave labelled tasks out, and average the candidates that serve them well.

mod finish;
mod menu;
mod record;
mod stage;

use menu::{menu, penalties};
pub use stage::Stage;

use super::calibrate::Judged;
use super::ground::Ground;
use super::scene::Scene;
use crate::data::Target;
use crate::linear::squared_distance;
use crate::matrix::Matrix;
use crate::tasks::{Calibration, DEFAULT_THRESHOLD, Member, Reader};
use crate::{Learner, Result, Run, Search, TaskBlend, TaskOptions, Transfer};

/// A candidate with a smaller share is left out, to keep the model small.
const SMALLEST_SHARE: f32 = 0.08;
const MOST_MEMBERS: usize = 4;

/// A candidate, at its best penalty. Its `weight` is its prior.
struct Tried {
    member: Member,
    judged: Judged,
}

struct Searcher<'a, 'w> {
    stages: &'a mut [Stage<'w>],
    /// All folds.
    ground: &'a Ground,
    scene: &'a Scene,
    options: &'a TaskOptions,
    /// The factors on A and B.
    factors: [f64; 2],
    run: &'a Run,
}

/// Chooses whatever `options` leave open. There is a record if there was more than one candidate.
///
/// Each fold of `ground` is in one of the `stages`. The other arguments describe the final model.
pub fn search(
    stages: &mut [Stage<'_>],
    reader: &Reader,
    ground: &Ground,
    scene: &Scene,
    options: &TaskOptions,
    run: &Run,
) -> Result<(TaskBlend, Option<Search>)> {
    let menu = menu(reader, ground, scene, options);
    let factors = [options.spread, options.load].map(|factor| factor.unwrap_or(1.0));
    let usual =
        Calibration { sharpness: if options.learner == Learner::Ridge { 4.0 } else { 1.0 }, bias: 0.0 };
    let mut blend = TaskBlend {
        members: vec![Member { weight: 1.0, ..menu.members[0] }],
        spread: factors[0],
        load: factors[1],
        own_penalty: None,
        smoothing: false,
        calibrations: [usual; 2],
        threshold: options.threshold.unwrap_or(DEFAULT_THRESHOLD),
    };
    if ground.folds < 2 {
        return Ok((blend, None));
    }
    let mut searcher = Searcher { stages, ground, scene, options, factors, run };
    let mut tried = Vec::new();
    for (done, &member) in menu.members.iter().enumerate() {
        run.report("trying candidates", done, menu.members.len())?;
        tried.push(searcher.attempt(member, &penalties(member.features, ground.labels(), options))?);
    }
    searcher.tune_weights(&mut tried)?;
    if menu.spreads_labels {
        searcher.add_self_trained(&mut tried)?;
    }
    run.report("trying candidates", menu.members.len(), menu.members.len())?;

    let shares = shares(&tried, ground);
    let kept = || tried.iter().zip(&shares).filter(|(_, share)| **share > 0.0);
    let mut scores = Matrix::zeros(ground.targets.rows(), ground.targets.columns());
    kept().for_each(|(tried, &share)| scores.add_scaled(share, &tried.judged.scores));
    blend.members = kept().map(|(tried, &weight)| Member { weight, ..tried.member }).collect();
    [blend.spread, blend.load] = searcher.factors;
    searcher.finish(&mut blend, searcher.judge(scores), &menu)?;
    let record = (tried.len() > 1).then(|| record::record(&tried, &shares, &blend, reader, ground));
    Ok((blend, record))
}

fn best<'a>(tried: impl Iterator<Item = &'a Tried>) -> Option<&'a Tried> {
    tried.max_by(|a, b| a.judged.score().total_cmp(&b.judged.score()))
}

/// A candidate `z` paired standard errors behind the best keeps `exp(−z²/2)` of its prior. One task can
/// swell the standard error of squared errors, so for numbers it keeps no more than the likelihood
/// ratio, with each fold as one observation.
fn shares(tried: &[Tried], ground: &Ground) -> Vec<f32> {
    let leader = &best(tried.iter()).unwrap_or(&tried[0]).judged;
    let squares =
        |of: &Judged| 1e-9 + f64::from(squared_distance(of.scores.values(), ground.targets.values()));
    let share = |Tried { member, judged }: &Tried| {
        let likelihood = match ground.target {
            Target::Numbers(_) => (squares(leader) / squares(judged)).powf(0.5 * ground.folds as f64),
            _ => 1.0,
        };
        member.weight * (-0.5 * leader.lead(judged, ground).powi(2)).exp().min(likelihood) as f32
    };
    let mut shares: Vec<f32> = tried.iter().map(share).collect();
    let mut order: Vec<usize> = (0..shares.len()).collect();
    order.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
    let least = SMALLEST_SHARE * order.iter().take(MOST_MEMBERS).map(|&place| shares[place]).sum::<f32>();
    for (rank, place) in order.into_iter().enumerate() {
        shares[place] *= f32::from(rank < MOST_MEMBERS && shares[place] >= least);
    }
    let total: f32 = shares.iter().sum();
    shares.into_iter().map(|share| share / total).collect()
}

impl Searcher<'_, '_> {
    fn judge(&self, scores: Matrix) -> Judged {
        Judged::new(scores, self.ground, !self.options.is_untuned(), self.run)
    }

    /// The held-out scores of all folds under each alternative, where `scores` gives those of one stage.
    fn gather(&mut self, scores: impl Fn(&mut Stage<'_>) -> Result<Vec<Matrix>>) -> Result<Vec<Matrix>> {
        let mut all = scores(&mut self.stages[0])?;
        for stage in &mut self.stages[1..] {
            all.iter_mut().zip(scores(stage)?).for_each(|(all, part)| all.add_scaled(1.0, &part));
        }
        Ok(all)
    }

    fn attempt(&mut self, member: Member, penalties: &[f64]) -> Result<Tried> {
        let (factors, run) = (self.factors, self.run);
        let scores = self.gather(|stage| stage.held_out(member, penalties, factors, run))?;
        let tried = scores.into_iter().zip(penalties);
        let tried = tried.map(|(scores, &penalty)| Tried {
            member: Member { penalty, ..member },
            judged: self.judge(scores),
        });
        let none = || crate::Error::Options("there is no penalty to try".into());
        tried.max_by(|a, b| a.judged.score().total_cmp(&b.judged.score())).ok_or_else(none)
    }

    /// Tunes A and then B on the best weighted candidate. A factor moves from 1 only for a clear gain.
    fn tune_weights(&mut self, tried: &mut [Tried]) -> Result<()> {
        let weighted = |tried: &&Tried| tried.member.transfer == Transfer::Weighted;
        let open = self.ground.by_task && self.scene.labels.len() > 2 && !self.options.is_untuned();
        let Some(Tried { member, judged }) = best(tried.iter().filter(weighted)).filter(|_| open) else {
            return Ok(());
        };
        let (member, mut standing, first) = (*member, judged.clone(), self.factors);
        let grids = [(self.options.spread, [0.25, 4.0]), (self.options.load, [0.0, 4.0])];
        for (term, (_, values)) in grids.into_iter().enumerate().filter(|(_, (given, _))| given.is_none()) {
            for value in values {
                let before = std::mem::replace(&mut self.factors[term], value);
                match self.attempt(member, &[member.penalty])?.judged {
                    judged if judged.lead(&standing, self.ground) > 1.0 => standing = judged,
                    _ => self.factors[term] = before,
                }
            }
        }
        for tried in
            tried.iter_mut().filter(|tried| self.factors != first && weighted(&&**tried)).collect::<Vec<_>>()
        {
            *tried = self.attempt(tried.member, &[tried.member.penalty])?;
        }
        Ok(())
    }

    /// Lets the two pooled candidates with the largest shares go on to learn from the unlabelled rows.
    fn add_self_trained(&mut self, tried: &mut Vec<Tried>) -> Result<()> {
        let unlabelled: usize =
            self.stages[0].workshop.sample.representative().iter().map(|task| task.unlabelled.rows()).sum();
        let leader = &best(tried.iter()).unwrap_or(&tried[0]).judged;
        let mut pooled: Vec<&Tried> =
            tried.iter().filter(|tried| tried.member.transfer == Transfer::Pooled).collect();
        pooled.retain(|tried| {
            2 * unlabelled >= self.ground.labels() && leader.lead(&tried.judged, self.ground) < 3.0
        });
        pooled.sort_by(|a, b| b.judged.score().total_cmp(&a.judged.score()));
        let members: Vec<Member> =
            pooled.iter().take(2).map(|tried| Member { self_training: true, ..tried.member }).collect();
        for member in members {
            tried.push(self.attempt(member, &[member.penalty])?);
        }
        Ok(())
    }
}
