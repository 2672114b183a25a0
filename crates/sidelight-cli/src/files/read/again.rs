//! A further pass over a file, for its cells as they were typed.

use sidelight::{Result, Run};

use super::columns::Stored;
use super::{Chunk, Request, TableFile, Want};

/// The cells in one part.
const PART_CELLS: usize = 1 << 20;

impl TableFile {
    /// The columns that can be copied to another table: each has a name of its own, and a type that can be read.
    pub fn plain_columns(&self) -> Vec<usize> {
        let is_plain = |&column: &usize| {
            let heading = &self.headings[column];
            !heading.is_unnamed()
                && !heading.name.contains('\u{fffd}')
                && !matches!(heading.stored, Stored::Unreadable(_))
                && self.index.find(&heading.name).is_ok_and(|found| found == column)
        };
        (0..self.width()).filter(is_plain).collect()
    }

    /// Gives `work` these `columns` as text, a part at a time, and the number of rows before each. The file can then be read again.
    pub fn each_part_as_text(
        self,
        columns: &[usize],
        stage: &str,
        run: &Run,
        mut work: impl FnMut(Chunk, usize) -> Result<()>,
    ) -> Result<Self> {
        let (mut request, mut first_row) = (Request::default(), 0);
        request.many(columns.iter().map(|&column| (column, Want::Text)));
        let mut reader = self.reader(request, run)?;
        reader.each_part(stage, false, PART_CELLS.div_ceil(columns.len()), |chunk| {
            first_row += chunk.rows();
            let before = first_row - chunk.rows();
            work(chunk, before)
        })?;
        Ok(reader.into_file())
    }
}
