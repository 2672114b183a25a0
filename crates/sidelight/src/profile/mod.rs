//! What the rows of a fit were like, in summaries that hold no row, and how later rows differ from them.

mod alarms;
mod background;
mod between_tasks;
mod blocks;
mod broken_relations;
mod clock;
mod column;
mod comparison;
mod conditional;
mod difference;
mod edges;
mod extent;
mod garbling;
mod held_out;
mod novelty;
mod relations;
mod screen;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub use alarms::FarRows;
pub use background::{Background, FeatureRows};
pub use between_tasks::share_between;
pub use column::{ColumnProfile, Sizes, Tally, rounded};
pub use comparison::{NewRows, RelationChange};
pub use difference::{Change, RARE};
pub use edges::{Edges, WayOut};
pub use extent::{Extent, Origin};
pub use garbling::Garbling;
pub use novelty::Novelty;
pub use relations::Relation;
pub use screen::{Limits, ScreenedRows};

use self::blocks::Block;
use self::extent::origin;
use self::held_out::{Kinship, MIN_FOLDED_ROWS};
use self::novelty::NoveltyFit;
use self::relations::timeless_positions;
use crate::data::{Categories, ContentSample, Table};
use crate::features::{Bound, Cell, Part, Preprocessor};
use crate::linear::map_blocks;
use crate::store::check_part;
use crate::{Result, Run};

/// The most rows and features that a profile is made from. The shares of so many rows are within two points of the table's.
const SAMPLED_ROWS: usize = 4096;
const SAMPLED_VALUES: usize = 1 << 21;
/// A wide table still has these many rows, and one of image files no more.
const MIN_SAMPLED_ROWS: usize = 200;
/// With embeddings, it has as many as their novelty needs.
const EMBEDDED_ROWS: usize = 640;
/// A kind of cell that no more than this share of the fit's rows had makes a row novel by itself.
const RARE_CELLS: f64 = 0.05;

/// Each column's distribution, and where the rows lie as a whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// One for each of the preprocessor's [parts](Preprocessor::parts).
    pub columns: Vec<ColumnProfile>,
    pub background: Background,
    pub extent: Extent,
    /// `None` if the fit did not record them. Only rows beyond the radius then count as outside.
    pub edges: Option<Edges>,
    /// Of the [features that are no dates](Preprocessor::timeless_features); `None` if the fit did not record it.
    pub novelty: Option<Novelty>,
    /// How the parts follow each other under that novelty; `None` if the fit had too few rows, or did not record it.
    pub relations: Option<Vec<Relation>>,
    /// A novelty for each [`Block`], in their order. It is `None` if there are no blocks.
    pub blocks: Option<Vec<Option<Novelty>>>,
    /// The rows of the fit.
    pub rows: usize,
    /// The number of independent rows that the columns' counts are worth.
    pub sampled_rows: f64,
}

/// Some rows of a table, which stand for all.
pub struct ProfileSample {
    inputs: Table<'static>,
    copies: Vec<f64>,
    kinship: Kinship,
    table_rows: usize,
}

impl ProfileSample {
    fn size(preprocessor: &Preprocessor) -> usize {
        if preprocessor.embeds() {
            return EMBEDDED_ROWS;
        }
        if preprocessor.reads_files() {
            return MIN_SAMPLED_ROWS;
        }
        (SAMPLED_VALUES / preprocessor.width()).clamp(MIN_SAMPLED_ROWS, SAMPLED_ROWS)
    }

    /// Random rows of a table in memory, which may be in `groups`.
    pub fn of_table(
        table: &Table<'_>,
        groups: Option<&Categories>,
        preprocessor: &Preprocessor,
        run: &Run,
    ) -> Self {
        let rows = run.random("profile").sample(table.rows(), Self::size(preprocessor));
        Self {
            inputs: table.take_rows(&rows),
            copies: vec![1.0; rows.len()],
            kinship: Kinship {
                tasks: Vec::new(),
                groups: groups.map_or_else(Vec::new, |groups| groups.take_rows(&rows).codes().to_vec()),
            },
            table_rows: table.rows(),
        }
    }

    /// The first rows of a `sample` of a table that has `table_rows`.
    pub fn of_content(sample: &ContentSample, table_rows: usize, preprocessor: &Preprocessor) -> Self {
        let rows: Vec<usize> = (0..sample.copies.len().min(Self::size(preprocessor))).collect();
        Self {
            inputs: sample.rows.inputs.take_rows(&rows),
            copies: rows.iter().map(|&row| sample.copies[row] as f64).collect(),
            kinship: Kinship { tasks: sample.rows.task.codes()[..rows.len()].to_vec(), groups: Vec::new() },
            table_rows,
        }
    }
}

/// The number of equal weights whose mean would be as precise (Kish's effective size).
pub fn effective_count(weights: impl Iterator<Item = f64>) -> f64 {
    let mut sum = 0.0;
    let mut squares = 0.0;
    for weight in weights {
        sum += weight;
        squares += weight * weight;
    }
    if squares > 0.0 { sum * sum / squares } else { 0.0 }
}

/// The least of the `values` that, with all smaller ones, has this `share` of the `weights`; the largest if none has.
fn weighted_quantile(values: &[f64], weights: &[f64], share: f64) -> f64 {
    let mut descending: Vec<(f64, f64)> = values.iter().copied().zip(weights.iter().copied()).collect();
    descending.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let mut left = (1.0 - share) * weights.iter().sum::<f64>();
    for (value, weight) in descending {
        left -= weight;
        if left < 0.0 {
            return value;
        }
    }
    0.0
}

fn measured_cells(bound: &Bound<'_>, part: &Part<'_>) -> Result<Vec<Cell>> {
    (0..bound.table().rows()).map(|row| bound.measured_cell(part, row)).collect()
}

impl Profile {
    /// Of the rows that `sample` stands for.
    pub fn fit(preprocessor: &Preprocessor, sample: &ProfileSample, run: &Run) -> Result<Self> {
        let rows = sample.inputs.rows();
        let bound = preprocessor.bind(&sample.inputs)?.reporting(rows, run);
        let parts = preprocessor.parts();
        let column = |part: &Part<'_>| {
            let cells = measured_cells(&bound, part)?;
            Ok(ColumnProfile::fit(part.code.scale(), &cells, sample, parts.len()))
        };
        let columns =
            map_blocks(parts.len(), 16, |block| parts[block].iter().map(column).collect::<Vec<_>>());
        let (features, sparse) = bound.both(0..rows)?;
        let features = features.view().column_range(0..preprocessor.own_width()).to_matrix();
        let background = Background::fit(&features, &sparse, &sample.copies, run)?;
        let total: f64 = sample.copies.iter().sum();
        let extent = Extent::fit(&features, &background.centre, origin(preprocessor, &bound)?);
        let timeless = features.take_columns(&preprocessor.timeless_features());
        let of_block = |block: &Block<'_>| {
            let (rows, own) = block.distinct_rows(&features, &bound)?;
            let copies: Vec<f64> = rows.iter().map(|&row| sample.copies[row]).collect();
            Novelty::fit(&own, &copies, &sample.kinship.take_rows(&rows), run)
        };
        let blocks = Block::all(preprocessor).iter().map(of_block).collect::<Result<Vec<_>>>()?;
        let fitted = NoveltyFit::new(&timeless, &sample.copies, &sample.kinship, run)?;
        let relations = match &fitted {
            Some(fitted) if rows >= MIN_FOLDED_ROWS => Some(Relation::fit_all(
                preprocessor,
                fitted,
                &timeless,
                &sample.copies,
                &sample.kinship.tasks,
            )?),
            _ => None,
        };
        Ok(Self {
            novelty: fitted.map(|fitted| fitted.novelty),
            relations,
            blocks: (!blocks.is_empty()).then_some(blocks),
            columns: columns.into_iter().flatten().collect::<Result<_>>()?,
            edges: Some(Edges::fit(&features, preprocessor, &background.centre, extent.radius)),
            extent,
            background,
            rows: sample.table_rows,
            sampled_rows: match total as usize == sample.table_rows {
                true => total,
                false => effective_count(sample.copies.iter().copied()),
            },
        })
    }

    /// With the rows of `table` among those of the fit. The bins, the background and the components stay.
    pub fn extended(&self, preprocessor: &Preprocessor, table: &Table<'_>, run: &Run) -> Result<Self> {
        let (sample, mut all) = (ProfileSample::of_table(table, None, preprocessor, run), self.clone());
        let (bound, rows) = (preprocessor.bind(&sample.inputs)?, sample.inputs.rows());
        for (part, column) in preprocessor.parts().iter().zip(&mut all.columns) {
            let weight = column.counts.total() / self.rows as f64 * table.rows() as f64 / rows as f64;
            column.extend(part.code.scale(), &measured_cells(&bound, part)?, weight);
        }
        let (features, _) = bound.both(0..rows)?;
        all.extent.widen(&features, &self.background.centre);
        if let Some(edges) = &mut all.edges {
            edges.widen(&features);
        }
        all.rows += table.rows();
        if let Some(novelty) = all.novelty.as_mut().filter(|_| rows > 0) {
            let timeless = features.take_columns(&preprocessor.timeless_features());
            novelty.widen(&timeless);
            let relations = all.relations.as_deref_mut().unwrap_or_default();
            let weight = table.rows() as f64 / all.rows as f64;
            Relation::extend_all(relations, preprocessor, novelty, &timeless, weight)?;
        }
        for (block, novelty) in Block::all(preprocessor).iter().zip(all.blocks.iter_mut().flatten()) {
            if let Some(novelty) = novelty {
                novelty.widen(&block.distinct_rows(&features, &bound)?.1);
            }
        }
        Ok(all)
    }

    /// A missing value, a wild number or an unseen level has the features of an average row. If the fit had few such cells in a
    /// column, this raises the novelty `ranks` of the `bound` rows that have one to the share of the fit's rows that had none.
    pub fn raise_for_rare_cells(
        &self,
        preprocessor: &Preprocessor,
        bound: &Bound<'_>,
        ranks: &mut [f64],
    ) -> Result<()> {
        let parts = preprocessor.parts();
        for (row, rank) in ranks.iter_mut().enumerate() {
            if let Some(share) = self.rarest_cell(&parts, bound, row)? {
                *rank = rank.max(1.0 - share);
            }
        }
        Ok(())
    }

    /// If a `row` has such a rare cell in any of the `parts`: the share of the fit's rows that had one like its rarest.
    fn rarest_cell(&self, parts: &[Part<'_>], bound: &Bound<'_>, row: usize) -> Result<Option<f64>> {
        let mut least = f64::INFINITY;
        for (part, ColumnProfile { counts, .. }) in parts.iter().zip(&self.columns) {
            let alike = match bound.cell(part, row)? {
                Cell::Gap => counts.gaps,
                Cell::Wild => counts.wild,
                Cell::UnseenLevel => counts.strays,
                _ => continue,
            };
            least = least.min(alike / counts.total());
        }
        Ok((least <= RARE_CELLS).then_some(least))
    }

    /// See [`Extent::remoteness`].
    #[inline]
    pub fn remoteness(&self, features: &[f32]) -> f32 {
        self.extent.remoteness(features, &self.background.centre)
    }

    /// The edges that the fit recorded, or else those that the columns' ranges imply.
    pub fn edges(&self, preprocessor: &Preprocessor) -> Cow<'_, Edges> {
        match &self.edges {
            Some(edges) => Cow::Borrowed(edges),
            None => Cow::Owned(Edges::implied_by(self, preprocessor)),
        }
    }

    /// Checks a profile read from a file.
    pub fn check(&self, preprocessor: &Preprocessor) -> Result<()> {
        let parts = preprocessor.parts();
        let positions = timeless_positions(preprocessor);
        let fits = self.columns.len() == parts.len()
            && self.columns.iter().zip(&parts).all(|(column, part)| column.is_valid(part.code.scale()))
            && self.background.is_valid(preprocessor)
            && self.extent.is_valid(preprocessor.own_width())
            && self.edges.as_ref().is_none_or(|edges| edges.is_valid(preprocessor.own_width()))
            && self.novelty.as_ref().is_none_or(|own| own.is_valid(preprocessor.timeless_features().len()))
            && self.relations.iter().flatten().all(|relation| relation.is_valid(&positions))
            && self
                .block_novelties(preprocessor)
                .iter()
                .all(|(block, own)| own.is_valid(block.features.len()))
            && self.rows > 0
            && self.sampled_rows > 0.0;
        check_part(fits, "summaries of the columns")
    }
}
