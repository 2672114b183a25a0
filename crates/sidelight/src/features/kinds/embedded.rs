//! Text or images as a pretrained encoder's embeddings. Text keeps its n-grams too, as the sparse view.
//!
//! The embedding is centred, and scaled as a whole, which keeps the distances that the encoder was trained to give.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sidelight_pretrained::{Encoder, MAX_TOKENS, Network};

use crate::data::{ColumnType, Table, limits, text_key};
use crate::features::gap_mark::{missing_share, write_mark};
use crate::features::image_paths::{
    ImagePaths, SAMPLED_FILES, check_files, code_without_files, sampled_files,
};
use crate::features::projection::has_grown;
use crate::features::terms::Terms;
use crate::features::{Cell, CellFeatures, Cells, Code, Converted, Fitting, GraphInput, Kind, Subject};
use crate::linear::{blocks, dot, mean_row};
use crate::matrix::Matrix;
use crate::store::Shared;
use crate::tensor::Tensor;
use crate::{Error, Result, Run};

/// An embedding has the variance of this many columns of numbers, as the pixels of an image have beside other inputs.
pub const EMBEDDING_VARIANCE: f32 = 16.0;
/// Embeddings that are nearer to their mean than this are not scaled up in full. Unrelated texts are 0.3 or more from it.
const MIN_SPREAD: f32 = 0.1;
/// The cells that a thread embeds between two reports of progress.
const ROUND_CELLS: usize = 128;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EmbeddedCode {
    /// The name or the folder by which the encoder was asked for.
    pub name: String,
    pub encoder: Shared<Encoder>,
    /// For images, the side of the square that is read.
    pub side: Option<usize>,
    /// For images of 16 bits, the number of those that the column uses.
    pub used_bits: u32,
    /// The features are `(embedding − centre) · factor`.
    pub centre: Tensor<f32>,
    pub factor: f32,
    /// For text, unless no term is common enough.
    pub terms: Option<Terms>,
    pub missing_share: Option<f32>,
}

impl EmbeddedCode {
    /// The number of its first features, which are the embedding.
    pub fn length(&self) -> usize {
        self.centre.len()
    }

    /// The embeddings of these `cells` of a column, which has this name in messages and whose paths start in `folder`.
    fn embed(&self, cells: &[&str], folder: Option<&std::path::Path>, column: &str) -> Result<Matrix> {
        match &self.encoder.network {
            Network::Text(encoder) => encoder.embed(cells),
            Network::Image(encoder) => encoder.embed(
                &ImagePaths::new(cells, folder, column).using_bits(self.used_bits),
                self.side.unwrap_or(0),
            ),
        }
    }

    fn write_features(&self, embedding: &[f32], features: &mut [f32]) {
        for ((feature, value), centre) in features.iter_mut().zip(embedding).zip(self.centre.iter()) {
            *feature = (value - centre) * self.factor;
        }
    }

    /// The rounds in which this many cells are embedded.
    pub fn rounds(count: usize) -> impl Iterator<Item = Range<usize>> {
        let threads = rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads());
        blocks(count, ROUND_CELLS * threads)
    }

    /// Writes the embedding of each row, given with the place of its features. They are made in batches, which
    /// [`write_row`](Kind::write_row) could not do.
    pub fn write_embeddings(&self, cells: Cells<'_>, rows: Vec<(usize, &mut [f32])>) -> Result<()> {
        let present = rows.into_iter().filter_map(|(row, features)| Some((cells.text(row)?, features)));
        let (values, places): (Vec<&str>, Vec<&mut [f32]>) = present.unzip();
        let folder = cells.table.declared(cells.column).folder.as_deref();
        let embeddings = self.embed(&values, folder, &cells.table.describe(cells.column))?;
        embeddings
            .iter_rows()
            .zip(places)
            .for_each(|(embedding, features)| self.write_features(embedding, features));
        Ok(())
    }

    /// The dense features that these `texts` would have as cells. They are 0 if it reads images.
    pub fn features_of_texts(&self, texts: &[&str]) -> Result<Matrix> {
        let mut features = Matrix::zeros(texts.len(), self.width());
        if let Network::Text(encoder) = &self.encoder.network {
            for (embedding, features) in encoder.embed(texts)?.iter_rows().zip(features.iter_rows_mut()) {
                self.write_features(embedding, features);
            }
        }
        Ok(features)
    }

    /// At most `most` words that are both in the encoder's vocabulary and among the column's common terms, the commonest first.
    pub fn common_words(&self, most: usize) -> Vec<String> {
        let (Network::Text(encoder), Some(terms)) = (&self.encoder.network, &self.terms) else {
            return Vec::new();
        };
        let mut found: Vec<(u32, String)> =
            encoder.words().filter_map(|word| Some((terms.rank(&word)?, word))).collect();
        found.sort_unstable();
        found.dedup();
        found.into_iter().take(most).map(|(_, word)| word).collect()
    }

    /// Sets the centre and the factor from a `sample` of different cells. With very few they stay as they are, so as to give no row away.
    fn centre_on(&mut self, sample: &[&str], column: &Fitting<'_>, run: &Run) -> Result<()> {
        if sample.len() >= limits::GROUP_ROWS {
            run.report("embedding a sample", 0, 1)?;
            let embeddings = self.embed(sample, column.declared().folder.as_deref(), &column.name())?;
            self.centre = Tensor(mean_row(&embeddings, None));
            // Each has a length of 1.
            let variance = 1.0 - dot(&self.centre, &self.centre);
            self.factor = (EMBEDDING_VARIANCE / variance.max(MIN_SPREAD * MIN_SPREAD)).sqrt();
        }
        Ok(())
    }
}

impl Kind for EmbeddedCode {
    fn fit(column: &Fitting<'_>) -> Result<Code> {
        let Some(chosen) = column.table.encoders.get(&column.column) else {
            return Err(Error::Options(format!("column {} has no pretrained encoder", column.name())));
        };
        let values = column.values();
        let run = column.table.run;
        let mut code = Self {
            name: chosen.name.clone(),
            encoder: Shared(chosen.encoder.clone()),
            side: None,
            used_bits: u16::BITS,
            centre: Tensor(vec![0.0; chosen.encoder.width()]),
            factor: EMBEDDING_VARIANCE.sqrt(),
            terms: None,
            missing_share: missing_share((column.rows() - values.rows) as f64, 0.0, column.rows()),
        };
        let sample = match &chosen.encoder.network {
            Network::Text(_) => {
                code.terms = Terms::fit(&Terms::sample(values, column.rarity()), column.rarity(), run)?;
                let mut texts: Vec<&str> = values.supports().map(|(text, _)| text).collect();
                texts.sort_by_cached_key(|text| text_key(text));
                texts.truncate(SAMPLED_FILES);
                texts
            }
            Network::Image(encoder) => {
                let cells = sampled_files(column);
                if cells.is_empty() {
                    return code_without_files(column);
                }
                let name = column.name();
                let files = ImagePaths::new(&cells, column.declared().folder.as_deref(), &name);
                code.side = Some(encoder.side_for(files.median_shorter_edge()?));
                code.used_bits = files.used_bits()?;
                cells
            }
        };
        code.centre_on(&sample, column, run)?;
        Ok(code.into())
    }

    fn column_type(&self) -> ColumnType {
        if self.side.is_some() { ColumnType::Image } else { ColumnType::Text }
    }

    fn in_words(&self) -> Vec<String> {
        let mut phrases = vec![format!("embedded by {}", self.encoder.provenance)];
        phrases.extend(self.side.map(|side| format!("read at {side} × {side}")));
        phrases.extend(
            self.terms
                .iter()
                .map(|terms| format!("{} word and character n-grams, kept sparse", terms.count())),
        );
        phrases
            .extend((self.used_bits < u16::BITS).then(|| format!("{} of 16 bits are used", self.used_bits)));
        phrases
    }

    fn notice(&self, column: &Subject<'_>) -> Option<String> {
        let Network::Text(encoder) = &self.encoder.network else { return None };
        let mut texts = column.statistics.values(column.column).supports();
        texts.any(|(text, _)| encoder.is_too_long(text)).then(|| {
            format!(
                "some texts of {column} have more than {MAX_TOKENS} tokens, and the pretrained encoder reads only so many; \
                 if their ends matter, split them"
            )
        })
    }

    fn width(&self) -> usize {
        self.length() + usize::from(self.missing_share.is_some())
    }

    fn sparse_width(&self) -> usize {
        self.terms.as_ref().map_or(0, Terms::count)
    }

    fn missing_share(&self) -> Option<f32> {
        self.missing_share
    }

    fn as_embedded(&self) -> Option<&EmbeddedCode> {
        Some(self)
    }

    fn reads_files(&self) -> bool {
        self.side.is_some()
    }

    fn convert(&self, table: &Table<'_>, column: usize) -> Result<Converted> {
        if self.reads_files() {
            check_files(table, column)?;
        }
        Ok(Converted::to_text(table, column))
    }

    /// The embedding is left at 0, which is what a gap keeps.
    fn write_row(&self, cells: Cells<'_>, row: usize, features: &mut CellFeatures<'_>) -> Result<()> {
        features.dense.fill(0.0);
        let text = cells.text(row);
        if let Some((terms, text)) = self.terms.as_ref().zip(text) {
            features.sparse.extend(terms.entries(text));
        }
        write_mark(self.missing_share, text.is_none(), features.dense);
        Ok(())
    }

    fn cell(&self, cells: Cells<'_>, row: usize) -> Result<Cell> {
        Ok(if cells.text(row).is_some() { Cell::Unread } else { Cell::Gap })
    }

    fn blocks(&self) -> Vec<Range<usize>> {
        std::iter::once(0..self.length()).collect()
    }

    fn lacks_features_of(&self, renewed: &Code) -> bool {
        self.width() != renewed.width()
            || (renewed.sparse_width() > 0 && has_grown(self.sparse_width(), renewed.sparse_width()))
    }

    fn is_valid(&self) -> bool {
        let suits = |network: &Network| match (network, self.side) {
            (Network::Text(_), None) => true,
            (Network::Image(encoder), Some(side)) => encoder.side_for(side) == side,
            _ => false,
        };
        self.encoder.is_valid()
            && (u8::BITS..=u16::BITS).contains(&self.used_bits)
            && suits(&self.encoder.network)
            && self.length() == self.encoder.width()
            && self.terms.as_ref().is_none_or(Terms::is_valid)
    }

    fn stores_values(&self) -> bool {
        self.terms.is_some()
    }

    fn graph_input(&self) -> GraphInput {
        GraphInput::Unreadable(if self.reads_files() { "the paths of images" } else { "text" })
    }
}
