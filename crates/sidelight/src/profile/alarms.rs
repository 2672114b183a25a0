//! The gross differences from the rows of the fit that every prediction looks for. It reads only a few cells of each column.

use super::{ColumnProfile, Profile, RARE, ScreenedRows, Sizes};
use crate::features::{Bound, Cell, NumberCode, Part, Preprocessor, Scale};
use crate::{Result, Run};

/// The most rows that are read, and the fewest that say anything of a column's gaps or levels.
const SCREENED_ROWS: usize = 48;
const MIN_ROWS: usize = 20;
/// How far past the sizes of the fit all numbers must be: if there are five different ones, and if there are fewer.
const MANY_FACTOR: f64 = 3.0;
const FEW_FACTOR: f64 = 100.0;
/// A column whose sizes differ by more than this has no least one to speak of.
const MAX_SIZE_RATIO: f64 = 200.0;
/// A row at three times the radius is named even if it is the only one. It is over 12 standard deviations out.
const EXTREME: f32 = 9.0;
/// The columns that a warning names.
const NAMED: usize = 5;

/// The rows that are far from those of the fit.
#[derive(Debug, Clone, Copy, Default)]
pub struct FarRows {
    pub count: usize,
    /// The code whose features put the first of them there.
    pub cause: Option<usize>,
    /// The same for the first that is extremely far.
    pub extreme_cause: Option<usize>,
}

impl FarRows {
    pub fn joined(self, later: Self) -> Self {
        Self {
            count: self.count + later.count,
            cause: self.cause.or(later.cause),
            extreme_cause: self.extreme_cause.or(later.extreme_cause),
        }
    }

    /// Counts a far row with these `features` and this `remoteness`.
    pub fn add(&mut self, features: &[f32], remoteness: f32, preprocessor: &Preprocessor) {
        let cause = || {
            let sizes = preprocessor
                .spans()
                .map(|span| features[span].iter().map(|value| value * value).sum::<f32>());
            sizes.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(code, _)| code)
        };
        self.count += 1;
        self.cause = self.cause.or_else(cause);
        if remoteness > EXTREME {
            self.extreme_cause = self.extreme_cause.or_else(cause);
        }
    }
}

impl Sizes {
    /// Whether nine in ten of these numbers, zeros aside, are all much smaller or all much larger: `Some(true)` if larger.
    pub(super) fn in_other_units(&self, numbers: impl Iterator<Item = Result<f64>>) -> Result<Option<bool>> {
        let (mut usual, mut strays) = (0, Vec::new());
        for number in numbers {
            match number?.abs() {
                size if !size.is_normal() => {}
                size if (self.small / MANY_FACTOR..=self.large * MANY_FACTOR).contains(&size) => usual += 1,
                size => strays.push(size),
            }
            if usual > 2 + strays.len() {
                return Ok(None);
            }
        }
        strays.sort_unstable_by(f64::total_cmp);
        let is_varied = strays.chunk_by(|a, b| a == b).count() >= 5;
        let factor = if is_varied { MANY_FACTOR } else { FEW_FACTOR };
        let has_least = is_varied || (self.one_signed && self.large <= MAX_SIZE_RATIO * self.small);
        let are_most = |count: usize| count > 0 && 10 * count >= 9 * (usual + strays.len());
        let larger = are_most(strays.iter().filter(|&&size| size > self.large * factor).count());
        let smaller =
            has_least && are_most(strays.iter().filter(|&&size| size < self.small / factor).count());
        Ok((larger || smaller).then_some(larger))
    }
}

impl Profile {
    /// Warns of the columns that are plainly broken in the `bound` rows, or else if a tenth of the rows are `far`, or any is extremely so,
    /// or else if the columns of the `screened` rows do not go together.
    pub fn raise_alarms(
        &self,
        preprocessor: &Preprocessor,
        bound: &Bound<'_>,
        far: FarRows,
        screened: &ScreenedRows,
        run: &Run,
    ) -> Result<()> {
        let (rows, mut broken) = (bound.table().rows(), Vec::new());
        for (part, column) in preprocessor.parts().iter().zip(&self.columns) {
            if broken.last().is_none_or(|&(last, _)| last != part.column) {
                broken.extend(fault(part, column, bound)?.map(|fault| (part.column, fault)));
            }
        }
        let describe =
            |&(code, fault): &(usize, &str)| format!("column {} {fault}", preprocessor.describe(code));
        let mut parts: Vec<String> = broken.iter().take(NAMED).map(describe).collect();
        parts.extend((broken.len() > NAMED).then(|| "more columns differ too".into()));
        if let Some(cause) = far.cause.filter(|_| parts.is_empty() && 10 * far.count >= rows) {
            let has_units = preprocessor.codes[cause].as_embedded().is_none();
            parts.push(format!(
                "{} far from those in training, chiefly in column {}{}",
                if rows == 1 { "the row is" } else { "rows are" },
                preprocessor.describe(cause),
                if has_units { "; check its units" } else { "" }
            ));
        }
        if let Some(cause) = far.extreme_cause.filter(|_| parts.is_empty()) {
            parts.push(format!(
                "column {} has some values far from those in training",
                preprocessor.describe(cause)
            ));
        }
        if parts.is_empty() {
            parts.extend(self.structural_fault(preprocessor, bound, screened)?);
        }
        if !parts.is_empty() {
            run.warn(&format!("{}. The predictions may be wrong; `check` says more", parts.join("; ")));
        }
        Ok(())
    }
}

/// What is wrong with the cells of this `part`, in words.
fn fault(part: &Part<'_>, column: &ColumnProfile, bound: &Bound<'_>) -> Result<Option<&'static str>> {
    let (all, seen) = (bound.table().rows(), &column.counts);
    let count = all.min(SCREENED_ROWS);
    let rows = || (0..count).map(|row| row * all / count);
    if part.code.scale() == Scale::Unused || part.code.as_number().is_some_and(NumberCode::is_constant) {
        return Ok(None);
    }
    if count >= MIN_ROWS {
        let has = |wanted: Cell| move |row: &usize| bound.cell(part, *row).is_ok_and(|cell| cell == wanted);
        if rows().all(|row| has(Cell::Gap)(&row)) && 2.0 * seen.gaps < seen.total() {
            return Ok(Some("is empty, and was not in training"));
        }
        let expects_none = matches!(part.code.scale(), Scale::Levels(_)) && seen.strays < RARE * seen.total();
        if expects_none && 5 * rows().filter(has(Cell::UnseenLevel)).count() >= count {
            return Ok(Some("has many rows of levels that were unseen in training"));
        }
    }
    let Some(sizes) = &column.sizes else { return Ok(None) };
    Ok(sizes.in_other_units(rows().map(|row| bound.number(part, row)))?.map(|larger| match larger {
        true => "has values far from those in training, and larger; check its units",
        false => "has values far from those in training, and smaller; check its units",
    }))
}
