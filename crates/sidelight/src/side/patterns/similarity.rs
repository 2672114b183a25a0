//! Similarity: `mean ‖s_i − s_j‖²` over similar pairs, and a contrast that keeps the rest apart:
//! `mean σ(‖s_i − s_j‖)` over dissimilar pairs, or unit variance.

use std::collections::HashMap;

use super::{BoxedTerm, Context, DEFAULT_WIDTH, Term, TermBatch};
use crate::data::{Categories, MISSING};
use crate::linear::{Affine, neighbours};
use crate::random::Random;
use crate::side::closed::{Inputs, slow_features};
use crate::side::geometry::{UnitVariance, mean_over_pairs, ring_pairs};
use crate::side::options::kinds::{self, Contrast, PairSource, Proximity};
use crate::side::options::{Id, Pattern};
use crate::side::pairs::{Partners, successors};
use crate::side::sampler::RowSampler;
use crate::{Error, Result, ensure};

/// With this weight on the constraint, a feature no slower than noise keeps half its variance.
const VARIANCE_WEIGHT: f32 = 2.0;
/// The closed form draws partners until it has about this many pairs.
const ENOUGH_PAIRS: usize = 20_000;

/// Batches of pairs: some rows, and then a partner of each.
struct Pairs {
    partners: Partners,
    sampler: RowSampler,
    random: Random,
}

impl Pairs {
    fn new(context: &Context<'_>, partners: Partners) -> Self {
        Self {
            sampler: context.sampler(partners.anchors()),
            partners,
            random: context.run.random("partners"),
        }
    }

    fn draw(&mut self, rows: &mut Vec<usize>) -> usize {
        let anchors = self.sampler.draw();
        rows.extend_from_slice(anchors);
        rows.extend(anchors.iter().map(|&row| self.partners.draw(row, &mut self.random)));
        anchors.len()
    }
}

/// What is kept apart.
enum Apart {
    /// Rows of the batch that are not partners.
    Strangers,
    Listed(Pairs),
    /// Labelled rows of different classes.
    Classes(RowSampler, Vec<u32>),
    Variance(UnitVariance),
}

struct Similarity {
    similar: Pairs,
    apart: Apart,
    proximity: Proximity,
    margin: f32,
    width: usize,
    /// The similar pairs in this batch. Rows after them belong to the contrast.
    count: usize,
}

/// Slow feature analysis is similarity in time, whitened.
pub fn build_slow<'a>(context: &Context<'a>, pattern: &Pattern) -> Result<BoxedTerm<'a>> {
    let options = kinds::Similarity::default().source(PairSource::Time).contrast(Contrast::Variance);
    build(context, pattern, &options)
}

pub fn build<'a>(
    context: &Context<'a>,
    pattern: &Pattern,
    options: &kinds::Similarity,
) -> Result<BoxedTerm<'a>> {
    context.need_pairs(pattern)?;
    let source = source_of(context, pattern, options)?;
    let (partners, remedy) = similar_pairs(context, pattern, options, source)?;
    let similar = Pairs::new(context, partners);
    let name = pattern.name();
    let anchors = similar.sampler.items();
    ensure!(!anchors.is_empty(), Input, "{name}: there are no similar pairs; {remedy}");
    let apart = match (options.contrast, source) {
        (Contrast::Labels, _) => {
            let codes = classes(context)?;
            let sampler = context.sampler((0..codes.len()).filter(|&row| codes[row] != MISSING));
            Apart::Classes(sampler, codes)
        }
        (Contrast::Variance, _) => Apart::Variance(UnitVariance::default()),
        (Contrast::Auto, PairSource::Listed) if options.dissimilar.is_empty() => {
            Apart::Variance(UnitVariance::default())
        }
        (_, PairSource::Listed) => {
            let pairs = Pairs::new(context, listed(context, pattern, &options.dissimilar)?);
            ensure!(
                !pairs.sampler.items().is_empty(),
                Input,
                "{name}: there are no dissimilar pairs, so the representation would collapse; \
                 list some, or use contrast \"variance\""
            );
            Apart::Listed(pairs)
        }
        _ => {
            ensure!(
                anchors.iter().any(|&row| !similar.partners.joins(anchors[0], row)),
                Input,
                "{name}: all rows are similar to each other, so the representation would collapse; \
                 give more rows, at least two groups, or fewer neighbours"
            );
            Apart::Strangers
        }
    };
    let proximity = options.proximity;
    let margin = options.margin as f32;
    let width = context.width_or(DEFAULT_WIDTH);
    Ok(Box::new(Similarity { similar, apart, proximity, margin, width, count: 0 }))
}

fn source_of(context: &Context<'_>, pattern: &Pattern, options: &kinds::Similarity) -> Result<PairSource> {
    let problem = context.problem;
    Ok(match (options.source, &problem.side) {
        (PairSource::Auto, _) if pattern.lists_pairs() => PairSource::Listed,
        (PairSource::Auto, Some(side)) => match pattern.positions(side)?[..] {
            [only] if side.categories(only).is_some() => PairSource::Groups,
            _ => PairSource::Neighbours,
        },
        (PairSource::Auto, None) if problem.sequence.is_some() || problem.time.is_some() => PairSource::Time,
        (PairSource::Auto, None) => PairSource::Groups,
        (named, _) => named,
    })
}

/// The similar pairs, and what to do if there are none.
fn similar_pairs(
    context: &Context<'_>,
    pattern: &Pattern,
    options: &kinds::Similarity,
    source: PairSource,
) -> Result<(Partners, &'static str)> {
    let Context { problem, run, .. } = context;
    let grouped = |mut codes: Vec<u32>| {
        (0..codes.len()).filter(|&row| problem.weight(row) == 0.0).for_each(|row| codes[row] = MISSING);
        Partners::of_groups(&codes)
    };
    Ok(match source {
        PairSource::Time => {
            (Partners::of_pairs(problem.rows(), successors(pattern.name(), problem, run)?), "")
        }
        PairSource::Listed => {
            (listed(context, pattern, &options.similar)?, "list some in similar, by row id")
        }
        PairSource::Labels => {
            (grouped(classes(context)?), "label two rows of one class, or use another source")
        }
        PairSource::Neighbours => {
            let columns = context.columns(pattern)?;
            let rows = &columns.rows;
            let found = neighbours(&columns.features_of(rows)?, options.neighbours, run)?;
            let edges = |own: usize| {
                found
                    .of(own)
                    .iter()
                    .filter_map(move |&(other, _)| Some([rows[own], *rows.get(other as usize)?]))
            };
            let pairs = (0..rows.len()).flat_map(edges);
            (Partners::of_pairs(problem.rows(), pairs), "give side data for more rows")
        }
        PairSource::Groups | PairSource::Auto => {
            let codes = match (&problem.groups, &problem.side) {
                (Some(groups), side)
                    if side.is_none() || (options.source == source && pattern.columns.is_empty()) =>
                {
                    groups.codes().to_vec()
                }
                (_, Some(_)) => context.columns(pattern)?.kinds(),
                _ => {
                    let problem =
                        "similarity needs to know which rows are alike; give side, groups or sequence";
                    return Err(Error::Input(problem.into()));
                }
            };
            (grouped(codes), "every group has one row, so for numbers use source \"neighbours\"")
        }
    })
}

fn classes(context: &Context<'_>) -> Result<Vec<u32>> {
    match context.problem.target.as_deref() {
        Some(target) if target.classes().is_some() => Ok(target.codes()),
        _ => Err(Error::Options(
            "similarity: pairs from labels need classes; use another source and contrast".into(),
        )),
    }
}

/// The listed pairs whose rows are both here. Others may be in another fold.
fn listed(context: &Context<'_>, pattern: &Pattern, pairs: &[[Id; 2]]) -> Result<Partners> {
    let one_column =
        "similarity: listed pairs name row ids, so the pattern needs one side column that holds them";
    let side = context.problem.side.as_deref().ok_or_else(|| Error::Input(one_column.into()))?;
    let [column] = pattern.positions(side)?[..] else { return Err(Error::Options(one_column.into())) };
    let numbered = || Categories::from_floats((0..side.rows()).map(|row| side.number(row, column)));
    let ids = side.categories(column).cloned().unwrap_or_else(numbered);
    let mut rows = HashMap::new();
    for (row, id) in (0..ids.len()).filter_map(|row| Some((row, ids.get(row)?))) {
        if let Some(first) = rows.insert(id, row) {
            let problem = format!("row {first} has the id {id:?} too; make ids unique");
            return Err(side.cell_error(row, column, problem));
        }
    }
    let row =
        |id: &Id| rows.get(id.to_string().as_str()).copied().filter(|&row| context.problem.weight(row) > 0.0);
    let found: Vec<[usize; 2]> = pairs.iter().filter_map(|[a, b]| Some([row(a)?, row(b)?])).collect();
    if !found.is_empty() && found.len() < pairs.len() {
        let lost = pairs.len() - found.len();
        context
            .run
            .warn(&format!("similarity: {lost} listed pairs name a row that is not here, and are left out"));
    }
    Ok(Partners::of_pairs(side.rows(), found.into_iter().flat_map(|[a, b]| [[a, b], [b, a]])))
}

impl Term for Similarity {
    fn width(&self) -> usize {
        self.width
    }

    fn per_epoch(&self) -> usize {
        self.similar.sampler.per_epoch()
    }

    fn draw(&mut self, rows: &mut Vec<usize>) {
        self.count = self.similar.draw(rows);
        match &mut self.apart {
            Apart::Listed(pairs) => _ = pairs.draw(rows),
            Apart::Classes(sampler, _) => rows.extend_from_slice(sampler.draw()),
            Apart::Strangers | Apart::Variance(_) => {}
        }
    }

    fn evaluate(&mut self, TermBatch { rows, s, weight, gradient, .. }: TermBatch<'_>) -> f32 {
        let count = self.count;
        let extra = rows.len() - 2 * self.count;
        let near = |_, squared| self.proximity.at(squared, self.margin);
        let (scale, contrast) = match &mut self.apart {
            Apart::Variance(variance) => {
                (weight / self.width as f32, variance.evaluate(s, VARIANCE_WEIGHT * weight, gradient))
            }
            Apart::Strangers => {
                let pairs =
                    ring_pairs(count).filter(|&[a, b]| !self.similar.partners.joins(rows[a], rows[b]));
                (weight, mean_over_pairs(s, pairs, near, weight, gradient))
            }
            Apart::Listed(_) => {
                let pairs = (0..extra / 2).map(|pair| [2 * count + pair, 2 * count + extra / 2 + pair]);
                (weight, mean_over_pairs(s, pairs, near, weight, gradient))
            }
            Apart::Classes(_, codes) => {
                let pairs = ring_pairs(extra).map(|pair| pair.map(|position| 2 * count + position));
                let pairs = pairs.filter(|&[a, b]| codes[rows[a]] != codes[rows[b]]);
                (weight, mean_over_pairs(s, pairs, near, weight, gradient))
            }
        };
        let pairs = (0..count).map(|pair| [pair, count + pair]);
        contrast + mean_over_pairs(s, pairs, |_, squared| (squared, 1.0), scale, gradient)
    }

    fn closed_form(&self, inputs: Inputs<'_>) -> Result<Option<Affine>> {
        let Apart::Variance(_) = self.apart else { return Ok(None) };
        let anchors = self.similar.sampler.items();
        let mut random = inputs.run.random("partners");
        let repeated = anchors
            .iter()
            .flat_map(|&row| std::iter::repeat_n(row, (ENOUGH_PAIRS / anchors.len()).clamp(1, 8)));
        let mut pairs: Vec<_> =
            repeated.map(|row| [row, self.similar.partners.draw(row, &mut random)]).collect();
        pairs.dedup();
        let pairs = inputs.sample(&pairs);
        let (starts, steps) = inputs.steps(&pairs)?;
        let weights = inputs.weights(&pairs.iter().map(|pair| pair[0]).collect::<Vec<_>>());
        slow_features(&starts, &steps, &weights, self.width).map(Some)
    }
}
