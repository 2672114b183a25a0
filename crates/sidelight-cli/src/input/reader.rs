//! Reads a table whose columns have roles: for a fit, an update and a prediction alike.

use std::ops::Range;

use sidelight::unstable::cell::quoted;
use sidelight::{Categories, Dataset, Error, ImageShape, Labels, Result, Run, Table, Targets};

use super::disputes::Disputes;
use super::{LabelColumn, RolePositions};
use crate::files::{Chunk, Field, Places, Reader, Request, TableFile, Want};
use crate::sheets::Answers;
use crate::terminal::Terminal;

/// The cells in one part of a file that is read in parts.
const PART_CELLS: usize = 1 << 23;

/// The columns of a file that are to be read, and as what.
pub struct Selection {
    pub inputs: Vec<(usize, Want)>,
    pub image_shape: Option<ImageShape>,
    pub side: Vec<(usize, Want)>,
    pub roles: RolePositions,
    /// One for each target.
    pub labels: Vec<LabelColumn>,
    pub task: Want,
    /// Those that go to the output as they were typed.
    pub copied: Vec<usize>,
}

impl Selection {
    /// Makes the `file` ready to be read.
    pub fn open(self, file: TableFile, run: &Run) -> Result<RowReader> {
        let mut request = Request::default();
        let layout = Layout {
            inputs: request.many(self.inputs),
            image_shape: self.image_shape,
            side: request.many(self.side),
            roles: self.roles.request(&mut request, &self.task),
            labels: self.labels.into_iter().map(|labels| labels.request(&mut request)).collect(),
            copied: request.many(self.copied.into_iter().map(|column| (column, Want::Text))),
            disputes: Disputes::default(),
        };
        Ok(RowReader {
            reader: file.reader(request, run)?,
            layout,
            is_read_again: false,
            places: Places::default(),
        })
    }
}

/// Where the columns of a [`Selection`] are in a chunk.
struct Layout {
    inputs: Range<usize>,
    image_shape: Option<ImageShape>,
    side: Range<usize>,
    roles: RolePositions,
    labels: Vec<LabelColumn>,
    copied: Range<usize>,
    /// The rows that get a soft label. Any other has the label that most people gave it.
    disputes: Disputes,
}

impl Layout {
    /// The rows of a `chunk` that follows `first_row` others.
    fn take(&mut self, mut chunk: Chunk, first_row: usize) -> Result<TableRows> {
        let roles = &self.roles;
        let mut inputs = chunk.table(self.inputs.clone())?;
        if let Some(shape) = self.image_shape {
            inputs = inputs.with_image_shape(shape)?;
        }
        let rows = first_row..first_row + chunk.rows();
        let labels =
            self.labels.iter_mut().map(|own| Ok((own.name.clone(), own.take(&mut chunk, rows.clone())?)));
        let labels = labels.collect::<Result<_>>()?;
        let rows = TableRows {
            inputs,
            labels,
            side: (!self.side.is_empty()).then(|| chunk.table(self.side.clone())).transpose()?,
            task: roles.task.take(&mut chunk)?,
            groups: roles.groups.map(|at| chunk.ids(at)).transpose()?,
            sequence: roles.sequence.map(|at| chunk.ids(at)).transpose()?,
            time: roles.time.map(|at| chunk.numbers(at)),
            sample_weight: roles.sample_weight.map(|at| chunk.numbers(at)),
            exposure: roles.exposure.map(|at| chunk.numbers(at)),
            row_id: roles.row_id.map(|at| chunk.ids(at)).transpose()?,
            copied: self
                .copied
                .clone()
                .map(|at| Field::Copied(chunk.names(at), chunk.copy_type(at)))
                .collect(),
            places: chunk.places,
            copies: Vec::new(),
        };
        self.disputes.soften(rows, first_row, &self.labels)
    }
}

/// Some rows of a file.
pub struct TableRows {
    pub inputs: Table<'static>,
    /// Of each target, with its name.
    pub labels: Vec<(String, Labels)>,
    pub side: Option<Table<'static>>,
    pub task: Option<Categories>,
    pub groups: Option<Categories>,
    pub sequence: Option<Categories>,
    pub time: Option<Vec<f64>>,
    pub sample_weight: Option<Vec<f64>>,
    pub exposure: Option<Vec<f64>>,
    pub row_id: Option<Categories>,
    pub copied: Vec<Field>,
    pub places: Places,
    /// The positions of those that repeat a disputed row, with another of its classes.
    pub copies: Vec<usize>,
}

impl TableRows {
    /// The labels of the only target, or of the first.
    pub fn first_labels(&self) -> Option<&Labels> {
        self.labels.first().map(|(_, labels)| labels)
    }

    /// Takes the labels of all targets, so that the [`dataset`](Self::dataset) has none.
    pub fn take_targets(&mut self) -> Result<Targets> {
        Targets::inferred(std::mem::take(&mut self.labels))
    }

    /// The rows as the library takes them, with the first target's labels.
    pub fn dataset(&self) -> Dataset<'_> {
        Dataset::new(&self.inputs)
            .labels(self.first_labels())
            .side(self.side.as_ref())
            .task(self.task.as_ref())
            .groups(self.groups.as_ref())
            .sequence(self.sequence.as_ref())
            .time(self.time.as_deref())
            .sample_weight(self.sample_weight.as_deref())
            .exposure(self.exposure.as_deref())
            .row_id(self.row_id.as_ref())
    }
}

/// A file, ready to give its [`TableRows`].
pub struct RowReader {
    reader: Reader,
    layout: Layout,
    /// Whether its file is read once more after the last pass here.
    is_read_again: bool,
    /// Of all the rows, once they have been read to learn from.
    places: Places,
}

impl RowReader {
    /// With a pipe kept on disk, so that [`into_file`](Self::into_file) can be read.
    pub fn keeping_pipe(self) -> Self {
        Self { is_read_again: true, ..self }
    }

    pub fn file(&self) -> &TableFile {
        self.reader.file()
    }

    pub fn into_file(self) -> TableFile {
        self.reader.into_file()
    }

    /// With soft labels for disputed rows, so its rows are no longer just those of the file.
    pub fn with_soft_labels(mut self) -> Self {
        self.layout.disputes = Disputes::among(&self.layout.labels);
        self
    }

    /// Where the labels of each target are.
    pub fn labels(&self) -> &[LabelColumn] {
        &self.layout.labels
    }

    /// The labels of rows that were chosen on their merit.
    pub fn chosen_labels(&self) -> usize {
        self.labels().iter().filter_map(LabelColumn::answers).map(Answers::chosen).max().unwrap_or(0)
    }

    /// The rows of which someone could not tell the first target.
    pub fn undecided(&self) -> Vec<usize> {
        self.labels().first().and_then(LabelColumn::answers).map(Answers::undecided).unwrap_or_default()
    }

    /// Tells how well the people agree whose sheets overlap.
    pub fn note_agreement(&self, terminal: &Terminal) {
        for own in self.labels() {
            let Some(words) = own.answers().and_then(Answers::agreement_in_words) else { continue };
            terminal.note(if self.targets() > 1 { format!("{}: {words}", quoted(&own.name)) } else { words });
        }
    }

    /// The file and the line of this `target`'s label, for the row at this `position` among those that were read. `None` if it
    /// is disputed.
    pub fn place_of_label(&self, target: usize, position: usize) -> Option<String> {
        let row = self.layout.disputes.undisputed_row(position)?;
        match self.labels().get(target)?.answers() {
            Some(answers) => answers.answer_for(row).map(|answer| answer.place.clone()),
            None => Some(self.places.describe(position)),
        }
    }

    /// The number of targets whose labels it reads.
    pub fn targets(&self) -> usize {
        self.layout.labels.len()
    }

    /// The error for a file that has only a header.
    pub fn no_rows(&self) -> Error {
        self.file().no_rows()
    }

    /// All the rows.
    pub fn read_all(&mut self) -> Result<TableRows> {
        let mut all = None;
        self.reader.each_part("reading", !self.is_read_again, usize::MAX, |part| {
            all = Some(part);
            Ok(())
        })?;
        let all = all.ok_or_else(|| self.no_rows())?;
        let rows = self.layout.take(all, 0)?;
        self.places = rows.places.clone();
        Ok(rows)
    }

    /// One pass over the rows, shown as `stage`: `work` gets each part, and the number of rows before it.
    pub fn each_part(
        &mut self,
        stage: &str,
        last: bool,
        mut work: impl FnMut(&TableRows, usize) -> Result<()>,
    ) -> Result<()> {
        let width = self.layout.inputs.len() + self.layout.side.len() + 2 + self.reader.further_values();
        let max_rows = (PART_CELLS / width).max(1);
        let mut first_row = 0;
        let mut copies = 0;
        self.places = Places::default();
        self.reader.each_part(stage, last && !self.is_read_again, max_rows, |chunk| {
            let rows = self.layout.take(chunk, first_row - copies)?;
            work(&rows, first_row).map_err(|error| rows.places.locate(error))?;
            first_row += rows.inputs.rows();
            copies += rows.copies.len();
            self.places.append(rows.places);
            Ok(())
        })
    }

    /// The last pass, in which `work` gets the rows as soon as they are read. It returns their number.
    pub fn each_chunk(
        mut self,
        stage: &str,
        mut work: impl FnMut(&mut TableRows) -> Result<()>,
    ) -> Result<usize> {
        let mut count = 0;
        for chunk in self.reader.chunks(stage, true)? {
            let mut rows = self.layout.take(chunk?, count)?;
            work(&mut rows).map_err(|error| rows.places.locate(error))?;
            count += rows.inputs.rows();
        }
        Ok(count)
    }
}
