//! A column of numbers as features.
//!
//! The first is the standardised number, so that a linear law stays linear. A long tail adds its logarithm, which then
//! carries most of the weight. [Odd values](OddCode) add two more, and the last marks gaps.
//!
//! A gap counts as the mean. So does a value that has no place in the order: a wild one, or a far sentinel.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{Column, ColumnType, MISSING, Table, spell_number};
use crate::features::distribution::{Distribution, Observation, is_sentinel};
use crate::features::gap_mark::{missing_share, write_mark};
use crate::features::long_tail::LongTail;
use crate::features::moments::Moments;
use crate::features::notation::{converted_numbers, numbers_in};
use crate::features::odd_values::OddCode;
use crate::features::{
    Cell, CellFeatures, Cells, Code, Converted, Fitting, GraphInput, Kind, LaterCells, Notation,
    Preprocessor, Scale, Statistics,
};
use crate::layout::ColumnKind;
use crate::random::Random;

/// A feature grows only as a logarithm past this many standard deviations. No trend in real data holds that far.
const SOFT_LIMIT: f64 = 100.0;
/// A sentinel has a place within this many standard deviations. Prices of 10 to 200 reach 999 in 16, and ages in 80.
const SENTINEL_SPREADS: f64 = 20.0;
/// With no more different values than this, a column is a flag or a small count, and keeps its shape.
pub const FEW_VALUES: usize = 10;
/// No regular value makes a rare flag, or the number beside a logarithm, larger than this. One row would otherwise outweigh
/// a hundred. On the everyday tables, 3 to 6 do alike.
const MAX_FEATURE: f64 = 4.0;
/// Side data is drawn in past this many standard deviations of a column's bulk. Normal numbers stay within it.
const SIDE_LIMIT: f64 = 6.0;
/// The values from which that bulk is found.
const SIDE_VALUES: usize = 8192;

/// `(value − centre) · factor`, and perhaps more features.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NumberCode {
    pub centre: f64,
    /// 0 for a constant column.
    pub factor: f64,
    /// Past this size the feature `z` becomes `limit · (1 + ln(z / limit))`.
    pub limit: f64,
    /// A value outside these is wild.
    pub bounds: [f64; 2],
    /// A [sentinel](is_sentinel) has a place only inside these.
    pub usual: [f64; 2],
    pub tail: Option<LongTail>,
    /// If present, odd values are marked. Otherwise one that has no place is a gap.
    pub odd: Option<OddCode>,
    /// If present, gaps are marked.
    pub missing_share: Option<f32>,
    /// Those that the fit saw.
    pub sentinels: Vec<f64>,
    /// Whether the fit saw a wild value.
    pub had_wild: bool,
    /// How the fit had its numbers written, if they were text.
    pub notation: Option<Notation>,
}

impl NumberCode {
    /// The largest feature: far past real data, and small enough that its products stay finite in single precision.
    pub const LARGEST: f64 = 1e6;
    /// Bounds that hold every value.
    pub const UNBOUNDED: [f64; 2] = [f64::MIN, f64::MAX];

    /// The code that only centres and scales.
    pub fn linear(centre: f64, factor: f64, missing_share: Option<f32>) -> Self {
        Self {
            centre,
            factor,
            limit: Self::LARGEST,
            bounds: Self::UNBOUNDED,
            usual: Self::UNBOUNDED,
            tail: None,
            odd: None,
            missing_share,
            sentinels: Vec::new(),
            had_wild: false,
            notation: None,
        }
    }

    /// From some `sampled` values, and the `exact` moments of all `rows`. If the column `is_typed` by the user, every value
    /// has a place.
    pub fn of_sample(sampled: Vec<Observation>, exact: &Moments, rows: usize, is_typed: bool) -> Self {
        let values = &Distribution::of(sampled, !is_typed);
        let mut code = Self::of_regular(values, exact, rows);
        if !is_typed && !code.is_constant() {
            code.bounds = [values.median - values.wild_radius, values.median + values.wild_radius];
            code.usual = usual_range(values);
        }
        if !values.odd.is_empty() && !code.is_constant() {
            let share = values.odd_share() * exact.count as f64 / rows as f64;
            code.odd = Some(OddCode::fit(values, |value| code.has_no_place(value), code.bounds, share));
            code.sentinels.clone_from(&values.sentinels);
            let is_wild = |value: f64| !is_within(code.bounds, value) && !is_sentinel(value);
            code.had_wild = values.odd.iter().any(|one| is_wild(one.value));
        }
        code
    }

    /// The code of the regular `values` alone. The `exact` moments serve unless they hold an odd value.
    fn of_regular(values: &Distribution, exact: &Moments, rows: usize) -> Self {
        let ([least, most], reach) = (values.range(), values.reach());
        let bare = Self::linear(values.median, 0.0, missing_share((rows - exact.count) as f64, 0.0, rows));
        let exact_reach = (exact.most - values.median).max(values.median - exact.least);
        let is_clean = values.odd.is_empty() && (reach == 0.0 || exact_reach <= 2.0 * reach);
        let (centre, deviation) =
            if is_clean { (exact.mean, exact.variance().sqrt()) } else { values.moments(|x| x) };
        let range = if is_clean { [exact.least, exact.most] } else { [least, most] };
        if deviation == 0.0 || differ_by_rounding(range, values) {
            return Self { centre, ..bare };
        }
        let (tail, farthest) = (LongTail::fit(values), (range[1] - centre).max(centre - range[0]));
        let unit = match tail {
            // At half the usual size, a kernel or a network hardly sees it, and a linear model still can.
            Some(_) => (2.0 * deviation).max(farthest / MAX_FEATURE),
            None if values.distinct() <= FEW_VALUES => deviation.max(farthest / MAX_FEATURE),
            None => deviation,
        };
        Self { centre, factor: unit.recip(), limit: SOFT_LIMIT, tail, ..bare }
    }

    /// Whether the fit saw only one value.
    pub fn is_constant(&self) -> bool {
        self.factor == 0.0
    }

    /// The change in the value that moves its first feature by 1.
    pub fn unit(&self) -> f64 {
        if self.is_constant() { 0.0 } else { self.factor.recip() }
    }

    /// Whether a value is missing, wild or a far sentinel.
    #[inline]
    pub fn has_no_place(&self, value: f64) -> bool {
        !is_within(self.bounds, value) || (!is_within(self.usual, value) && is_sentinel(value))
    }

    /// The [mark](OddCode::mark) of a value; 0 if the code has none.
    #[inline]
    fn odd_mark(&self, value: f64) -> f32 {
        match &self.odd {
            Some(odd) if !self.has_no_place(value) => odd.mark(value),
            Some(_) if !value.is_nan() => 1.0,
            _ => 0.0,
        }
    }

    /// Whether a value has a place, and is nearer to the regular ones than to the odd ones.
    pub fn is_regular(&self, value: f64) -> bool {
        !self.has_no_place(value) && self.odd_mark(value) < 0.5
    }

    /// Whether a value is one of the sentinels that the fit saw.
    #[inline]
    pub fn has_sentinel(&self, value: f64) -> bool {
        self.sentinels.iter().any(|&known| known as f32 == value as f32)
    }

    /// Given a value that has no place, returns true if the fit gave no notice of such.
    pub fn is_new_gap(&self, value: f64) -> bool {
        !value.is_nan() && !self.had_wild && !self.has_sentinel(value)
    }

    /// See [`Kind::lacks_features_of`].
    pub fn lacks_features_of_number(&self, renewed: &Self) -> bool {
        self.width() != renewed.width() || (self.is_constant() && !renewed.is_constant())
    }

    /// Writes a value's features, and returns whether it had no place.
    #[inline]
    pub fn write(&self, value: f64, features: &mut [f32]) -> bool {
        let has_no_place = self.has_no_place(value);
        let place = self.odd.as_ref().map_or(value, |odd| odd.place(value));
        let scaled = softly_limited((place - self.centre) * self.factor, self.limit);
        features[0] = if has_no_place { 0.0 } else { scaled.clamp(-Self::LARGEST, Self::LARGEST) as f32 };
        if let Some(tail) = &self.tail {
            features[1] = if has_no_place { 0.0 } else { tail.apply(place) as f32 };
        }
        let Some(odd) = &self.odd else {
            write_mark(self.missing_share, has_no_place, features);
            return has_no_place;
        };
        let mark = self.odd_mark(value);
        let (of_place, rest) = features.split_at_mut(self.place_width());
        of_place.iter_mut().for_each(|feature| *feature *= odd.kept_share(mark));
        odd.write(value, mark, rest);
        write_mark(self.missing_share, value.is_nan(), features);
        has_no_place
    }

    /// The number of its first features, which rise with a value's place.
    #[inline]
    pub fn place_width(&self) -> usize {
        1 + usize::from(self.tail.is_some())
    }

    /// The values for which its only feature is `(value − centre) · factor`, if it has only one.
    pub fn linear_range(&self) -> Option<[f64; 2]> {
        let half = (self.limit / self.factor).min(f64::MAX / 4.0);
        let least = self.bounds[0].max(self.usual[0]).max(self.centre - half);
        (self.width() == 1).then_some([least, self.bounds[1].min(self.usual[1]).min(self.centre + half)])
    }

    /// Makes the `values` of a column of side data those that patterns read: each one's place if that is believed, and if
    /// the search `is_automatic`, with a long tail drawn in.
    pub fn clean_side_values(&self, values: &mut [f64], is_automatic: bool) {
        for value in values.iter_mut() {
            *value = match &self.odd {
                _ if self.has_no_place(*value) => f64::NAN,
                _ if self.is_constant() => self.centre,
                Some(odd) if odd.kept_share(odd.mark(*value)) < 0.5 => f64::NAN,
                Some(odd) => odd.place(*value),
                None => *value,
            };
        }
        if is_automatic && self.tail.is_some() {
            limit_softly(values);
        }
    }
}

impl Kind for NumberCode {
    fn fit(column: &Fitting<'_>) -> Result<Code> {
        if column.is_rare_term() {
            return Ok(Self::linear(0.0, 0.0, None).into());
        }
        let numbers = column.numbers(false)?;
        let code = Self::of_sample(numbers.sampled, &numbers.exact, column.rows(), column.is_typed());
        Ok(Self { notation: numbers.notation, ..code }.into())
    }

    fn column_type(&self) -> ColumnType {
        ColumnType::Number
    }

    fn in_words(&self) -> Vec<String> {
        let words = match self.tail {
            _ if self.is_constant() => "constant",
            Some(_) => "standardised, with the logarithm of its long tail",
            None => "standardised",
        };
        vec![words.into()]
    }

    fn odd_values_in_words(&self) -> Option<String> {
        let mut parts: Vec<String> = self.sentinels.iter().map(|&value| spell_number(value)).collect();
        let [least, most] = self.odd.map_or(self.bounds, |odd| odd.edges);
        let short = |end: f64| format!("{end:.2e}").parse().unwrap_or(end);
        parts.extend((least > self.bounds[0]).then(|| format!("values below {}", short(least))));
        parts.extend((most < self.bounds[1]).then(|| format!("values above {}", short(most))));
        parts.extend(self.had_wild.then(|| "extreme values".into()));
        let is_one = parts.len() == 1 && self.sentinels.len() == 1;
        let treatment = match (self.odd.is_some(), is_one) {
            (true, true) => "is an outlier, and gets an indicator feature",
            (true, false) => "are outliers, and get an indicator feature",
            (false, true) => "counts as missing",
            (false, false) => "count as missing",
        };
        (!parts.is_empty()).then(|| format!("{} {treatment}", parts.join(" and ")))
    }

    fn caveat(&self) -> Option<String> {
        if self.is_constant() {
            return Some("it had one value, so any other has no effect".into());
        }
        self.odd_values_in_words()
    }

    fn fingerprint(&self, statistics: &Statistics, column: usize) -> f64 {
        // Such a column of a sparse table may have had a rare value.
        if self.is_constant() && statistics.sparse_columns.is_some() {
            return 0.0;
        }
        statistics.fingerprint(column)
    }

    fn matches_rows(&self, _: &Statistics, _: usize, has_fingerprint: bool) -> bool {
        has_fingerprint || self.is_constant()
    }

    #[inline]
    fn width(&self) -> usize {
        self.place_width()
            + self.odd.map_or(0, |_| OddCode::WIDTH)
            + usize::from(self.missing_share.is_some())
    }

    fn layout(&self) -> Vec<(usize, ColumnKind)> {
        if self.odd.is_some() {
            let others = self.width() - self.place_width();
            return vec![(self.place_width(), ColumnKind::Number), (others, ColumnKind::Numbers)];
        }
        let sort = self.missing_share.map_or(ColumnKind::Number, |share| ColumnKind::Marked(0.5 - share));
        vec![(self.width(), sort)]
    }

    fn missing_share(&self) -> Option<f32> {
        self.missing_share
    }

    fn as_number(&self) -> Option<&NumberCode> {
        Some(self)
    }

    fn odd_codes(&mut self) -> Vec<&mut OddCode> {
        self.odd.iter_mut().collect()
    }

    fn notation(&self) -> Option<&Notation> {
        self.notation.as_ref()
    }

    fn convert(&self, table: &Table<'_>, column: usize) -> Result<Converted> {
        converted_numbers(table, column, None, self.notation())
    }

    #[inline]
    fn write_row(&self, cells: Cells<'_>, row: usize, features: &mut CellFeatures<'_>) -> Result<()> {
        let value = cells.number(row)?;
        if self.write(value, features.dense) {
            features.has_new_gap |= self.is_new_gap(value);
        }
        Ok(())
    }

    fn as_side_data(
        &self,
        side: &Table<'_>,
        column: usize,
        is_automatic: bool,
    ) -> Result<Option<Vec<Column<'static>>>> {
        let mut values = numbers_in(side, column, None, self.notation())?;
        self.clean_side_values(&mut values, is_automatic);
        Ok(Some(vec![values.into()]))
    }

    fn scale(&self) -> Scale<'_> {
        Scale::Quantity
    }

    fn cell(&self, cells: Cells<'_>, row: usize) -> Result<Cell> {
        Ok(match cells.number(row)? {
            value if self.is_regular(value) => Cell::Number(value),
            value if self.odd.is_some() && !value.is_nan() => Cell::Odd(value),
            value if value.is_nan() || self.has_sentinel(value) => Cell::Gap,
            _ => Cell::Wild,
        })
    }

    fn write_stand_in(&self, cell: Cell, _: &mut Random, features: &mut [f32]) {
        self.write(cell.number().unwrap_or(f64::NAN), features);
    }

    fn lacks_features_of(&self, renewed: &Code) -> bool {
        renewed.as_number().is_none_or(|renewed| self.lacks_features_of_number(renewed))
    }

    fn news(&self, later: &LaterCells) -> Option<&'static str> {
        if self.is_constant() && later.has_number(|value| value != self.centre) {
            return Some("which had one value in training");
        }
        (!self.had_wild && later.cells.contains(&Cell::Wild))
            .then_some("whose values are far from those in training")
    }

    fn is_valid(&self) -> bool {
        self.limit > 0.0
            && self.tail.is_none_or(|tail| tail.unit > 0.0)
            && self.odd.is_none_or(|odd| odd.is_valid())
    }

    fn graph_input(&self) -> GraphInput {
        GraphInput::Numbers(1)
    }
}

impl Preprocessor {
    /// How far a value is from the mean of a column of numbers, on the scale of its first feature.
    pub fn distance(&self, column: usize, value: f64) -> f64 {
        self.code(column).as_number().map_or(0.0, |code| ((value - code.centre) * code.factor).abs())
    }
}

/// Draws in the values past [`SIDE_LIMIT`]. A logarithm of all of them would bend the laws that are linear in side data, and
/// lost more on the benchmarks than it gained.
fn limit_softly(values: &mut [f64]) {
    let sampled = values.iter().step_by(values.len().div_ceil(SIDE_VALUES)).filter(|value| !value.is_nan());
    let Distribution { median, spread, .. } = Distribution::of(
        sampled.map(|&value| Observation { value, rows: 1.0, task: MISSING }).collect(),
        false,
    );
    if spread > 0.0 {
        values
            .iter_mut()
            .for_each(|value| *value = median + softly_limited(*value - median, SIDE_LIMIT * spread));
    }
}

/// `value` up to `limit`, and past it a logarithm with the same slope.
#[inline]
pub fn softly_limited(value: f64, limit: f64) -> f64 {
    if value.abs() > limit { (limit * (1.0 + (value.abs() / limit).ln())).copysign(value) } else { value }
}

#[inline]
fn is_within([least, most]: [f64; 2], value: f64) -> bool {
    least <= value && value <= most
}

/// The range in which a sentinel has a place.
fn usual_range(values: &Distribution) -> [f64; 2] {
    let half = (SENTINEL_SPREADS * values.spread).max(2.0 * values.reach());
    // A column that was never negative has no -99, while 99 is often just the next value.
    let least = if values.range()[0] >= 0.0 { -1.0 } else { values.median - half };
    let most = values.median + half;
    [least, if values.sentinels.is_empty() { most.max(100.0) } else { most }]
}

/// Whether a `range` is no wider than the rounding of a short sum, in the precision that its `values` came in.
fn differ_by_rounding([least, most]: [f64; 2], values: &Distribution) -> bool {
    const STEPS: f64 = 16.0;
    let share = (most - least) / most.abs().max(least.abs());
    let was_single = |x: f64| f64::from(x as f32) == x || (x as f32).to_string().parse() == Ok(x);
    let all = || values.regular.iter().map(|one| one.value).chain([least, most]);
    // Whole numbers are exact, so the steps between them are real.
    let is_counted = all().all(|x| x.fract() == 0.0 && x.abs() < 2f64.powi(f64::MANTISSA_DIGITS as i32));
    !is_counted
        && (share <= STEPS * f64::EPSILON
            || (share <= STEPS * f64::from(f32::EPSILON) && all().all(was_single)))
}
