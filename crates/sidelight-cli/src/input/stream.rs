//! A table that streams through a model, a chunk at a time.

use std::ops::Range;
use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::Preprocessor;
use sidelight::unstable::UnseenTasks;
use sidelight::{Categories, Result, Run, Table, TaskModel};
use sidelight_report::text::counted;

use super::known::warn_if_far;
use super::{Known, Spanning, model_columns};
use crate::files::{
    Chunk, Destination, Field, Outputs, Reader, Request, TableFile, TableKind, TableWriter, Want,
};
use crate::terminal::Terminal;

/// Rows in which new tasks are looked for at a time.
const PART_ROWS: usize = 1 << 16;

#[derive(Args)]
pub struct Stream {
    /// A model that Sidelight saved
    pub model: PathBuf,
    /// The rows: CSV or TSV, perhaps gzipped, Parquet or .xlsx; - is standard input
    table: PathBuf,
    /// Where the results go, in row order: .csv, .tsv, either with .gz, or .parquet [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Columns to copy to the output, as they were typed
    #[arg(long, value_name = "COLUMNS")]
    id: Vec<String>,
    #[command(flatten)]
    known: Known,
}

/// An open [`Stream`].
pub struct Source {
    inputs: Preprocessor,
    reader: Reader,
    layout: Layout,
    id_names: Vec<String>,
    output: Destination,
}

/// Where each role is in a chunk.
struct Layout {
    features: Range<usize>,
    task: Option<usize>,
    ids: Range<usize>,
}

impl Layout {
    /// `work` on a chunk's rows and their tasks.
    fn with<T>(
        &self,
        chunk: &mut Chunk,
        work: impl FnOnce(&Table<'_>, Option<&Categories>) -> Result<T>,
    ) -> Result<T> {
        let (rows, ids) =
            (chunk.table(self.features.clone())?, self.task.map(|at| chunk.ids(at)).transpose()?);
        work(&rows, ids.as_ref()).map_err(|error| chunk.places.locate(error))
    }
}

impl Stream {
    /// Finds the model's `inputs`, the id columns, and the column of tasks if `task` gives one. The output
    /// will be of this `kind`.
    pub fn open(
        &self,
        kind: TableKind,
        inputs: &Preprocessor,
        task: impl Fn(&TableFile) -> Result<Option<(usize, Want)>>,
        run: &Run,
    ) -> Result<Source> {
        let file = self.known.open(&self.table, inputs, &self.id, run)?;
        let (task, id_columns, mut request) = (task(&file)?, file.select(&self.id, &[])?, Request::default());
        let id_names: Vec<_> = id_columns.iter().map(|&column| file.column_name(column).to_owned()).collect();
        let output =
            Outputs::beside([&self.model, &self.table]).table(&self.output, kind.beside(id_names.clone()))?;
        let taken: Vec<usize> = id_columns.iter().copied().chain(task.as_ref().map(|task| task.0)).collect();
        let layout = Layout {
            features: request.many(model_columns(&file, inputs, &self.known, &taken)?),
            task: task.map(|(column, want)| request.one(column, want)),
            ids: request.many(id_columns.into_iter().map(|column| (column, Want::Text))),
        };
        Ok(Source { inputs: inputs.clone(), reader: file.reader(request, run)?, layout, id_names, output })
    }
}

impl Source {
    /// A first pass, which serves the tasks that the model does not know from all their rows.
    pub fn unseen(&mut self, model: &TaskModel, run: &Run) -> Result<UnseenTasks> {
        let (cells, quiet) = (self.reader.file().rough_cells().unwrap_or(0), run.without_progress());
        let (mut pieces, mut first_row) = (Spanning::new(cells as usize)?, 0);
        self.reader.each_part("looking for new tasks", false, PART_ROWS, |mut chunk| {
            let found = self.layout.with(&mut chunk, |rows, ids| {
                run.install(|| {
                    model.sample_unseen(rows, &*model.task_ids(ids, rows.rows())?, first_row, &quiet)
                })
            })?;
            first_row += chunk.rows();
            pieces.add(found)
        })?;
        Ok(UnseenTasks::joined(pieces.each(run, |samples| model.serve_unseen(samples, run))?, run))
    }

    /// Writes the id columns, and then the fields that `answer` gives for each chunk of rows and their tasks.
    pub fn write(
        mut self,
        header: Vec<String>,
        terminal: &Terminal,
        answer: impl Fn(&Table<'_>, Option<&Categories>) -> Result<Vec<Field>>,
    ) -> Result<()> {
        let (mut writer, mut rows) =
            (TableWriter::new(&self.output, self.id_names.into_iter().chain(header))?, 0);
        terminal.make_way(&self.output);
        for chunk in self.reader.chunks("predicting", true)? {
            let mut chunk = chunk?;
            let mut fields: Vec<_> =
                self.layout.ids.clone().map(|at| Field::Names(chunk.names(at))).collect();
            fields.extend(self.layout.with(&mut chunk, |table, ids| {
                if rows == 0 {
                    warn_if_far(&self.inputs, table, &terminal.run);
                }
                answer(table, ids)
            })?);
            writer.write(&fields)?;
            rows += chunk.rows();
        }
        terminal.run.check()?;
        writer.finish()?;
        terminal.wrote(counted(rows, "row"), &self.output);
        Ok(())
    }
}
