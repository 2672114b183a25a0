//! Copies of a row, as a join or oversampling makes them.
//!
//! Rows are copies if they have the same features and the same label, and chance does not explain that. In a table of a few
//! categories it does, and new rows will be equal to old ones just as often. A setting that was measured again has another
//! result, or the same one by chance. Side data and columns that the model leaves out may differ between copies.

use std::collections::BTreeMap;

use super::coincidence::{Frequencies, chance_of_twins, chances_of_a_twin};
use crate::data::{MISSING, Target};
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::sparse::SparseMatrix;

/// The share of the sets that are taken for copies which may be equal by chance (Benjamini and Hochberg's usual level).
const FALSE_DISCOVERIES: f64 = 0.05;
/// Equal features leave the label open if it differs in this share of the settings: twice what false discoveries account for.
const OPEN_SHARE: f64 = 2.0 * FALSE_DISCOVERIES;
/// So many different rows each come an even number of times by chance in one table of a million.
const FEWEST_FOR_A_DIVISOR: usize = 20;
/// Twins are expected from the distinct rows alone, which lack those that came by chance. While most rows are single,
/// that is too few by less than this factor.
const TWIN_MARGIN: f64 = 2.0;
const BLOCK_ROWS: usize = 4096;

/// The sets of rows that are copies of each other.
#[derive(Debug, Clone)]
pub struct Copies {
    /// For each row, the first row of its set, or `MISSING` if it has no copy.
    pub sets: Vec<u32>,
}

/// The rows that have the same features, ascending.
struct Setting {
    /// One set for each label, in ascending order of the labels.
    by_label: Vec<(f32, Vec<usize>)>,
    unlabelled: Vec<usize>,
    /// That of another row having these features.
    chance: f64,
}

impl Copies {
    /// Finds them among these `rows` of the table, which are ascending. Returns `None` if there are none.
    pub fn find(
        features: &Matrix,
        sparse: Option<&SparseMatrix>,
        labels: Option<&Target>,
        rows: &[usize],
    ) -> Option<Self> {
        let (repeated, single) = equal_rows(features, sparse, rows);
        if repeated.is_empty() {
            return None;
        }
        let label =
            |row: usize| labels.filter(|labels| labels.is_labelled(row)).map(|labels| labels.label(row));
        let firsts: Vec<usize> = repeated.iter().map(|rows| rows[0]).collect();
        let mut distinct = [&firsts[..], &single].concat();
        distinct.sort_unstable();
        let chances = chances_of_a_twin(features, &distinct, &firsts);
        let settings: Vec<Setting> =
            repeated.iter().zip(chances).map(|(rows, chance)| Setting::new(rows, label, chance)).collect();

        let single_labels: Vec<f32> = single.iter().filter_map(|&row| label(row)).collect();
        let times = if single_labels.is_empty() { common_divisor(&settings) } else { 1 };
        let has_numbers = labels.is_some_and(|labels| labels.classes().is_none());
        let are_mostly_single = single.len() > settings.len();
        let chances = Chances::new(&settings, single_labels, has_numbers, are_mostly_single);
        let candidates = chances.of_equal_rows(&settings);
        let threshold = discovery_threshold(&candidates, single.len());

        let mut sets = vec![MISSING; features.rows()];
        let mut join = |rows: &[usize]| rows.iter().for_each(|&row| sets[row] = rows[0] as u32);
        for (chance, rows) in candidates.iter().filter(|(_, rows)| rows.len() > 1) {
            if *chance <= threshold {
                join(rows);
            } else if times > 1 {
                let labelled: Vec<usize> = rows.iter().copied().filter(|&row| label(row).is_some()).collect();
                labelled.chunks(times).for_each(&mut join);
            }
        }
        sets.iter().any(|&set| set != MISSING).then_some(Self { sets })
    }

    /// Those of the `rows` that have a copy among them, set by set and in their order.
    pub fn among(&self, rows: impl IntoIterator<Item = usize>) -> Vec<Vec<usize>> {
        let mut by_set = BTreeMap::<u32, Vec<usize>>::new();
        for row in rows.into_iter().filter(|&row| self.sets[row] != MISSING) {
            by_set.entry(self.sets[row]).or_default().push(row);
        }
        by_set.into_values().filter(|rows| rows.len() > 1).collect()
    }

    /// For each row, whether it is a copy of one of these `rows`, or is one of them and has a copy.
    pub fn of_rows(&self, rows: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut is_wanted = vec![false; self.sets.len()];
        for row in rows.into_iter().filter(|&row| self.sets[row] != MISSING) {
            is_wanted[self.sets[row] as usize] = true;
        }
        self.sets.iter().map(|&set| set != MISSING && is_wanted[set as usize]).collect()
    }
}

/// The sets of two or more of the `rows` that have the same features, and the rows that are in none.
fn equal_rows(
    features: &Matrix,
    sparse: Option<&SparseMatrix>,
    rows: &[usize],
) -> (Vec<Vec<usize>>, Vec<usize>) {
    let entries = |row: usize| sparse.map_or(&[][..], |sparse| sparse.row(row));
    // The hash of rustc, which is several times as quick as the standard one.
    let mix =
        |key: u64, word: u32| (key.rotate_left(5) ^ u64::from(word)).wrapping_mul(0x517c_c1b7_2722_0a95);
    let key = |row: usize| {
        // Adding zero turns -0 into 0.
        let dense = features.row(row).iter().map(|value| (value + 0.0).to_bits());
        let sparse = entries(row).iter().flat_map(|&(column, value)| [column, value.to_bits()]);
        dense.chain(sparse).fold(1, mix)
    };
    let keys_of = |block: std::ops::Range<usize>| rows[block].iter().map(|&row| (key(row), row)).collect();
    let blocks: Vec<Vec<(u64, usize)>> = map_blocks(rows.len(), BLOCK_ROWS, keys_of);
    let mut keyed = blocks.concat();
    keyed.sort_unstable();

    let are_equal = |a: usize, b: usize| features.row(a) == features.row(b) && entries(a) == entries(b);
    let mut repeated = Vec::new();
    let mut single = Vec::new();
    for run in keyed.chunk_by(|a, b| a.0 == b.0 && are_equal(a.1, b.1)) {
        match run {
            [(_, row)] => single.push(*row),
            _ => repeated.push(run.iter().map(|&(_, row)| row).collect()),
        }
    }
    (repeated, single)
}

impl Setting {
    fn new(rows: &[usize], label: impl Fn(usize) -> Option<f32>, chance: f64) -> Self {
        let mut labelled: Vec<(f32, usize)> =
            rows.iter().filter_map(|&row| Some((label(row)?, row))).collect();
        labelled.sort_by(|a, b| a.0.total_cmp(&b.0));
        let set = |run: &[(f32, usize)]| (run[0].0, run.iter().map(|&(_, row)| row).collect());
        Self {
            by_label: labelled.chunk_by(|a, b| a.0 == b.0).map(set).collect(),
            unlabelled: rows.iter().copied().filter(|&row| label(row).is_none()).collect(),
            chance,
        }
    }

    fn labels(&self) -> usize {
        self.by_label.iter().map(|(_, rows)| rows.len()).sum()
    }

    /// The distance from the label at this `place` to the nearest other one, if there is another.
    fn gap(&self, place: usize) -> Option<f64> {
        let neighbours = &self.by_label[place.saturating_sub(1)..self.by_label.len().min(place + 2)];
        neighbours.windows(2).map(|pair| f64::from(pair[1].0 - pair[0].0)).reduce(f64::min)
    }
}

/// Whether the label differs in enough of these `settings` to say that equal features leave it open. Each was measured
/// again with this `chance`.
fn leave_the_label_open<'a>(
    settings: impl Iterator<Item = &'a Setting>,
    chance: fn(&Setting) -> f64,
) -> bool {
    let mut differing = 0;
    let mut measured_again = 0.0;
    for setting in settings.filter(|setting| setting.labels() > 1) {
        differing += usize::from(setting.by_label.len() > 1);
        measured_again += chance(setting);
    }
    differing > 1 && differing as f64 >= OPEN_SHARE * measured_again
}

/// What the table as a whole says of how rows come to be equal.
struct Chances {
    /// Settings that chance would not repeat come with different labels, so they are repeated on purpose.
    is_measured_again: bool,
    /// Settings that recur by chance come with different labels, so that an equal label is a further coincidence. Otherwise
    /// the label may just follow from the features.
    is_label_open: bool,
    /// Of the labels, each counted once in a setting.
    labels: Frequencies,
    /// Classes agree too often to tell one copy from a second measurement.
    has_numbers: bool,
    /// Most settings come once, so the table is far from filling its grid, and many equal rows stand out.
    are_mostly_single: bool,
    /// The median distance between neighbouring labels of one setting.
    usual_gap: f64,
}

impl Chances {
    /// `labels` are those of the rows that are in none of the `settings`.
    fn new(settings: &[Setting], mut labels: Vec<f32>, has_numbers: bool, are_mostly_single: bool) -> Self {
        let mut gaps = Vec::new();
        for setting in settings {
            labels.extend(setting.by_label.iter().map(|(label, _)| label));
            gaps.extend((0..setting.by_label.len()).filter_map(|place| setting.gap(place)));
        }
        gaps.sort_unstable_by(f64::total_cmp);
        let unlikely = settings.iter().filter(|setting| setting.chance <= FALSE_DISCOVERIES);
        Self {
            is_measured_again: leave_the_label_open(unlikely, |_| 1.0),
            is_label_open: leave_the_label_open(settings.iter(), |setting| setting.chance),
            labels: Frequencies::of(labels),
            has_numbers,
            are_mostly_single,
            usual_gap: gaps.get(gaps.len() / 2).copied().unwrap_or(f64::INFINITY),
        }
    }

    /// The chance that one of a setting's `others` results is this `label` too, given the `gap` to the nearest of them.
    fn of_label(&self, label: f32, others: usize, gap: f64) -> f64 {
        if !self.has_numbers {
            return 1.0;
        }
        (others as f64 * self.labels.chance(label)).max(self.labels.resolution / gap)
    }

    /// The chance that this many `rows` of a `setting` have this `label`. It shows oversampling where one twin would not.
    fn of_crowd(&self, setting: &Setting, label: f32, rows: usize) -> f64 {
        if rows < 2 || setting.chance >= 1.0 || !self.are_mostly_single || self.is_measured_again {
            return 1.0;
        }
        let share = if self.is_label_open { self.labels.chance(label) } else { 1.0 };
        chance_of_twins(rows - 1, TWIN_MARGIN * setting.chance * share)
    }

    /// Each set of rows that nothing tells apart, with the chance that it would have more than one row without copying.
    fn of_equal_rows(&self, settings: &[Setting]) -> Vec<(f64, Vec<usize>)> {
        let mut sets = Vec::new();
        for setting in settings {
            if setting.by_label.len() > 1 {
                for (place, (label, rows)) in setting.by_label.iter().enumerate() {
                    let gap = setting.gap(place).unwrap_or(self.usual_gap);
                    let of_label = self.of_label(*label, setting.by_label.len() - 1, gap);
                    sets.push((of_label.min(self.of_crowd(setting, *label, rows.len())), rows.clone()));
                }
                continue;
            }
            let of_features = if self.is_measured_again { 1.0 } else { setting.chance };
            let mut rows = Vec::new();
            let mut of_label = 1.0;
            let mut of_crowd = 1.0;
            if let Some((label, labelled)) = setting.by_label.first() {
                rows.clone_from(labelled);
                of_crowd = self.of_crowd(setting, *label, rows.len());
                if rows.len() > 1 && self.is_label_open {
                    of_label = self.of_label(*label, 1, self.usual_gap);
                }
            }
            // A row without a label has only its features to show that it is a copy.
            if of_features <= FALSE_DISCOVERIES {
                rows.extend(&setting.unlabelled);
                rows.sort_unstable();
            }
            sets.push((of_crowd.min(of_features * of_label.min(1.0)), rows));
        }
        sets
    }
}

/// The greatest chance at which a set counts as copies, by Benjamini and Hochberg's rule. So many `others` rows had no twin.
fn discovery_threshold(sets: &[(f64, Vec<usize>)], others: usize) -> f64 {
    let mut chances: Vec<f64> = sets.iter().filter(|(_, rows)| rows.len() > 1).map(|set| set.0).collect();
    chances.sort_unstable_by(f64::total_cmp);
    let step = FALSE_DISCOVERIES / (sets.len() + others) as f64;
    let passing = chances.into_iter().zip(1u32..).filter(|&(chance, rank)| chance <= step * f64::from(rank));
    passing.map(|(chance, _)| chance).fold(f64::NEG_INFINITY, f64::max)
}

/// The number of times that every labelled row was repeated: the greatest common divisor of the numbers of equal rows. It
/// shows a join even in a table of a few categories.
fn common_divisor(settings: &[Setting]) -> usize {
    let sizes: Vec<usize> =
        settings.iter().flat_map(|setting| &setting.by_label).map(|(_, rows)| rows.len()).collect();
    if sizes.len() < FEWEST_FOR_A_DIVISOR {
        return 1;
    }
    let euclid = |mut a: usize, mut b: usize| {
        while b > 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    sizes.into_iter().fold(0, euclid)
}
