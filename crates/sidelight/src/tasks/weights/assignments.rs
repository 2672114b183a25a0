//! Who learns from whom, for any number of tasks.

use serde::{Deserialize, Serialize};

use super::{Placement, Rule, Sources, Totals};
use crate::Result;
use crate::data::{Categories, IdColumn, ValueKind, natural_order};
use crate::store::{Cached, Ragged, check_part};
use crate::tasks::{ColumnValues, Counts, UnusualIds, position_among};
use crate::tensor::Tensor;

/// The weighted discrepancy, the spread, the nearest discrepancy and the two coordinates.
const TERMS: usize = 5;
/// The places among them of the nearest discrepancy, and of the first coordinate.
const NEAREST: usize = 2;
const COORDINATES: usize = 3;

/// What one task takes from one source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceWeight {
    /// The source's id.
    pub task: String,
    /// Its weight, α.
    pub weight: f32,
    /// The discrepancy to it, from 0 to 2.
    pub discrepancy: f32,
}

/// One task's sources, and its terms of the bound.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assignment {
    /// The task's id.
    pub task: String,
    /// Its rows.
    pub rows: usize,
    /// Its labelled rows.
    pub labels: usize,
    /// The sources that have weight, heaviest first. Among `n` tasks, at most `100,000 / n` or 8 are listed.
    pub sources: Vec<SourceWeight>,
    /// The source at the least discrepancy.
    pub nearest: String,
    /// That discrepancy.
    pub nearest_discrepancy: f32,
    /// `Σ_i α_i · disc(t, i)`.
    pub discrepancy: f32,
    /// `A · ‖α‖`: small when the task learns from many labels.
    pub spread: f32,
    /// Where the task lies on a map on which similar tasks are close.
    pub position: [f32; 2],
}

/// The computable terms of the bound on the tasks' error, as means over tasks.
///
/// They are no guarantee: the bound also has a term for tasks that look alike and are labelled
/// differently, and it does not hold once labels have tuned the weights.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TransferBound {
    /// The weighted discrepancy of a task to its sources.
    pub discrepancy: f64,
    /// The term that A multiplies, which spreads each task over several sources.
    pub spread: f64,
    /// The term that B multiplies, which spreads the load over all sources.
    pub load: f64,
    /// Their sum.
    pub objective: f64,
    /// How far `objective` can be above its minimum; `None` unless the weights minimise it.
    pub duality_gap: Option<f64>,
    /// A, for a source with the mean number of labels.
    pub a: f64,
    /// B, for such a source.
    pub b: f64,
}

/// Every task's [`Assignment`], in the order of their ids.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Assignments {
    pub(crate) ids: Vec<String>,
    pub(crate) kind: ValueKind,
    pub(crate) id_columns: Vec<IdColumn>,
    pub(crate) source_ids: Vec<String>,
    pub(crate) bound: TransferBound,
    pub(crate) rows: Tensor<u64>,
    pub(crate) labels: Tensor<u64>,
    pub(crate) nearest: Tensor<u16>,
    pub(crate) terms: Tensor<f32>,
    pub(crate) sources: Ragged<u16>,
    /// The weight and the discrepancy of each listed source.
    pub(crate) links: Ragged<f32>,
    #[serde(skip)]
    pub(crate) unusual_ids: Cached<UnusualIds>,
    #[serde(skip)]
    pub(crate) column_values: Cached<Vec<ColumnValues>>,
}

impl Assignments {
    /// The tasks' ids: numbers by value, then other text.
    pub fn tasks(&self) -> &[String] {
        &self.ids
    }

    /// The type that the ids came in.
    pub fn kind(&self) -> ValueKind {
        self.kind
    }

    /// The columns that the ids [combine](Categories::from_columns). It is empty if the tasks came as one column.
    pub fn id_columns(&self) -> &[IdColumn] {
        &self.id_columns
    }

    /// The ids of the tasks that others learn from.
    pub fn sources(&self) -> &[String] {
        &self.source_ids
    }

    /// The terms of the bound over all tasks.
    pub fn bound(&self) -> &TransferBound {
        &self.bound
    }

    /// The assignment of the task with this id.
    pub fn get(&self, task: &str) -> Option<Assignment> {
        self.position_of(task, ValueKind::Text).map(|position| self.at(position))
    }

    /// Each task's assignment in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Assignment> {
        (0..self.ids.len()).map(|position| self.at(position))
    }

    /// The `count` tasks farthest from any source, the farthest first: the ones to label next.
    pub fn farthest(&self, count: usize) -> Vec<Assignment> {
        let mut order: Vec<usize> = (0..self.ids.len()).collect();
        order.sort_by(|a, b| self.terms[b * TERMS + NEAREST].total_cmp(&self.terms[a * TERMS + NEAREST]));
        order.retain(|&position| self.labels[position] == 0);
        order.into_iter().take(count).map(|position| self.at(position)).collect()
    }
}

/// For Sidelight's own crates; outside the compatibility promise.
#[doc(hidden)]
impl Assignments {
    /// How many sources to list for each of this many tasks: about a megabyte in all. Their models use every source.
    pub(crate) fn listed(tasks: usize) -> usize {
        (100_000 / tasks.max(1)).max(8)
    }

    pub fn position(&self, task: &str) -> Option<usize> {
        position_among(&self.ids, task)
    }

    /// The position of a task whose id, of this `kind`, may be spelled in another way.
    pub fn position_of(&self, task: &str, kind: ValueKind) -> Option<usize> {
        if !self.id_columns.is_empty() {
            let values = Categories::split_id(task);
            if values.len() != self.id_columns.len() {
                return None;
            }
            let spelled =
                self.column_values().iter().zip(&values).map(|(known, value)| known.spelling(value, kind));
            return self.position(&Categories::join_id(spelled));
        }
        let unusual = || self.unusual_ids.get_or_init(|| UnusualIds::new(&self.ids, self.kind));
        self.position(task).or_else(|| unusual().find(&self.ids, task, kind))
    }

    /// The distinct values of each of the [columns](Self::id_columns).
    pub(crate) fn column_values(&self) -> &[ColumnValues] {
        self.column_values.get_or_init(|| ColumnValues::of_each(&self.id_columns, &self.ids))
    }

    /// Those values of each column.
    pub fn values_by_column(&self) -> impl Iterator<Item = &[String]> {
        self.column_values().iter().map(|column| &column.values[..])
    }

    /// Combined ids with their columns in its own order, and their values in its own spelling.
    pub(crate) fn in_own_columns(&self, given: &Categories) -> Result<Categories> {
        let given_columns = given.id_columns();
        let positions = IdColumn::positions(&self.id_columns, given_columns)?;
        let respell = |id: &str| {
            let values = Categories::split_id(id);
            let spelled = self.column_values().iter().zip(&positions).map(|(known, &position)| {
                known.spelling(values.get(position).map_or("", String::as_str), given_columns[position].kind)
            });
            Some(Categories::join_id(spelled))
        };
        let ordered: Vec<IdColumn> =
            positions.iter().map(|&position| given_columns[position].clone()).collect();
        Ok(given.respelled(respell).into_owned().with_id_columns(IdColumn::joint(&self.id_columns, &ordered)))
    }

    pub fn at(&self, position: usize) -> Assignment {
        let terms = &self.terms[position * TERMS..];
        let Counts { rows, labels } = self.counts(position);
        let source = |(source, weight, discrepancy): (usize, f32, f32)| SourceWeight {
            task: self.source_ids[source].clone(),
            weight,
            discrepancy,
        };
        Assignment {
            task: self.ids[position].clone(),
            rows,
            labels,
            sources: self.links(position).map(source).collect(),
            nearest: self.source_ids[usize::from(self.nearest[position])].clone(),
            nearest_discrepancy: terms[NEAREST],
            discrepancy: terms[0],
            spread: terms[1],
            position: [terms[COORDINATES], terms[COORDINATES + 1]],
        }
    }

    /// A task's rows and labelled rows.
    #[inline]
    pub(crate) fn counts(&self, position: usize) -> Counts {
        Counts { rows: self.rows[position] as usize, labels: self.labels[position] as usize }
    }

    /// A task's listed sources: the position in [`sources`](Self::sources), the weight and the discrepancy.
    pub fn links(&self, position: usize) -> impl Iterator<Item = (usize, f32, f32)> {
        let pairs = self.sources.get(position).iter().zip(self.links.get(position).as_chunks().0);
        pairs.map(|(&source, &[weight, discrepancy])| (usize::from(source), weight, discrepancy))
    }

    /// Adds a task with these counts of rows and labels and this place on the map, and lists at most `listed` of its sources.
    pub(crate) fn push(
        &mut self,
        id: &str,
        counts: Counts,
        placement: &Placement<'_>,
        [x, y]: [f32; 2],
        listed: usize,
    ) {
        let discrepancies = placement.discrepancies;
        let closer = |a: usize, b: usize| discrepancies[a].total_cmp(&discrepancies[b]).then(a.cmp(&b));
        let heavier = |a: &(usize, f64), b: &(usize, f64)| b.1.total_cmp(&a.1).then_with(|| closer(a.0, b.0));
        let mut weights = placement.weights.to_vec();
        if weights.len() > listed {
            weights.select_nth_unstable_by(listed, heavier);
            weights.truncate(listed);
        }
        weights.sort_unstable_by(heavier);
        let nearest = (0..discrepancies.len()).min_by(|&a, &b| closer(a, b)).unwrap_or(0);
        self.ids.push(id.to_owned());
        self.rows.push(counts.rows as u64);
        self.labels.push(counts.labels as u64);
        self.nearest.push(nearest as u16);
        self.terms.extend([
            placement.discrepancy as f32,
            placement.spread as f32,
            discrepancies[nearest],
            x,
            y,
        ]);
        self.sources.push(weights.iter().map(|&(source, _)| source as u16));
        self.links.push(weights.iter().flat_map(|&(source, weight)| [weight as f32, discrepancies[source]]));
    }

    /// Puts a task elsewhere on the map.
    pub(crate) fn move_to(&mut self, position: usize, place: [f32; 2]) {
        self.terms[position * TERMS + COORDINATES..][..2].copy_from_slice(&place);
    }

    pub(crate) fn append(&mut self, more: Self) {
        self.ids.extend(more.ids);
        self.rows.extend(more.rows.0);
        self.labels.extend(more.labels.0);
        self.nearest.extend(more.nearest.0);
        self.terms.extend(more.terms.0);
        self.sources.append(&more.sources);
        self.links.append(&more.links);
    }

    /// These tasks, in this order, not yet [finished](Self::finish).
    pub(crate) fn take(&self, positions: &[usize]) -> Self {
        let each = || positions.iter().copied();
        Self {
            ids: each().map(|position| self.ids[position].clone()).collect(),
            rows: each().map(|position| self.rows[position]).collect(),
            labels: each().map(|position| self.labels[position]).collect(),
            nearest: each().map(|position| self.nearest[position]).collect(),
            terms: each().flat_map(|position| &self.terms[position * TERMS..][..TERMS]).copied().collect(),
            sources: self.sources.take(positions),
            links: self.links.take(positions),
            ..Self::default()
        }
    }

    /// Records what holds for all tasks, once they are in order.
    pub(crate) fn finish(
        &mut self,
        kind: ValueKind,
        id_columns: &[IdColumn],
        sources: &Sources,
        totals: &Totals,
    ) {
        let weighting = &sources.weighting;
        let tasks = totals.tasks as f64;
        let root = (weighting.labels.iter().sum::<f64>() / weighting.labels.len() as f64).sqrt();
        self.kind = kind;
        self.id_columns = id_columns.to_vec();
        self.source_ids = sources.ids.clone();
        self.unusual_ids = Cached::default();
        self.column_values = Cached::default();
        self.bound = TransferBound {
            discrepancy: totals.discrepancy / tasks,
            spread: totals.spread / tasks,
            load: weighting.load_term(totals) / tasks,
            objective: weighting.objective(totals) / tasks,
            duality_gap: (weighting.rule == Rule::Weighted).then(|| weighting.duality_gap(totals) / tasks),
            a: weighting.spread_scale / root,
            b: weighting.load_scale / root,
        };
    }

    /// Checks what was read from a file.
    pub(crate) fn check(&self) -> Result<()> {
        let count = self.ids.len();
        let source_ids = &self.source_ids;
        let known = |indexes: &[u16]| indexes.iter().all(|&source| usize::from(source) < source_ids.len());
        let fits = [self.rows.len(), self.labels.len(), self.nearest.len()] == [count; 3]
            && self.terms.len() == count * TERMS
            && self
                .rows
                .iter()
                .zip(self.labels.iter())
                .all(|(rows, labels)| (1..1 << 48).contains(rows) && labels <= rows)
            && known(&self.nearest)
            && self.sources.is_valid(count, |_, run| known(run))
            && self.links.is_valid(count, |task, run| run.len() == 2 * self.sources.get(task).len())
            && self.ids.is_sorted_by(|a, b| natural_order(a, b).is_lt())
            && (self.id_columns.is_empty()
                || self.ids.iter().all(|id| Categories::split_id(id).len() == self.id_columns.len()))
            && source_ids.iter().all(|id| self.position(id).is_some());
        check_part(fits, "tasks")
    }
}
