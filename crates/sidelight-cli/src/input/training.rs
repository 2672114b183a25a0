//! A table to learn from.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use sidelight::unstable::LABEL_NAMES;
use sidelight::{Categories, Dataset, Error, ImageShape, Labels, Pattern, Result, Run, Table};
use sidelight_report::text::{count, counted};

use super::TaskColumns;
use super::patterns::with_own_columns;
use crate::files::{Chunk, Places, Reader, Reading, Request, TableFile, Want};
use crate::flags::Roles;
use crate::sheets::Answers;

/// The cells in one part of a file that is read in parts.
const PART_CELLS: usize = 1 << 23;

/// A table whose columns have their roles.
pub struct Training {
    reader: Reader,
    positions: Positions,
    /// Whether its file is read once more after the last pass here.
    is_read_again: bool,
}

/// Where each role is in a chunk.
struct Positions {
    features: Range<usize>,
    image_shape: Option<ImageShape>,
    side: Range<usize>,
    singles: SingleRoles,
    task: TaskColumns,
    /// The labels, if some are in other files.
    answers: Option<Answers>,
}

/// The position of each role that takes one column, in a file or in a chunk.
#[derive(Clone, Copy)]
struct SingleRoles {
    label: Option<usize>,

    groups: Option<usize>,
    sequence: Option<usize>,
    time: Option<usize>,
    sample_weight: Option<usize>,
    row_id: Option<usize>,
}

impl SingleRoles {
    fn find(file: &TableFile, roles: &Roles) -> Result<Self> {
        let find = |name: &Option<String>| name.as_deref().map(|name| file.find(name)).transpose();
        Ok(Self {
            label: find(
                &roles.label.clone().filter(|name| file.has(name) || roles.sheets.labels.is_empty()),
            )?,

            groups: find(&roles.groups)?,
            sequence: find(&roles.sequence)?,
            time: find(&roles.time)?,
            sample_weight: find(&roles.sample_weight)?,
            row_id: find(&roles.row_id)?,
        })
    }

    /// The columns other than the label, each with its flag.
    fn flagged(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let flagged = [
            ("--groups", self.groups),
            ("--sequence", self.sequence),
            ("--time", self.time),
            ("--sample-weight", self.sample_weight),
            ("--row-id", self.row_id),
        ];
        flagged.into_iter().filter_map(|(flag, column)| Some((flag, column?)))
    }

    /// Adds these columns of a file to `request`, and returns their positions in a chunk.
    fn request(&self, request: &mut Request, label: Want) -> Self {
        let mut add = |column: Option<usize>, want| column.map(|column| request.one(column, want));
        Self {
            label: add(self.label, label),

            groups: add(self.groups, Want::Ids),
            sequence: add(self.sequence, Want::Ids),
            time: add(self.time, Want::Numbers),
            sample_weight: add(self.sample_weight, Want::Numbers),
            row_id: add(self.row_id, Want::Ids),
        }
    }
}

/// Rows of a [`Training`] file.
pub struct TrainingRows {
    pub features: Table<'static>,
    pub labels: Option<Labels>,
    pub side: Option<Table<'static>>,
    pub task: Option<Categories>,
    pub groups: Option<Categories>,
    pub sequence: Option<Categories>,
    pub time: Option<Vec<f64>>,
    pub sample_weight: Option<Vec<f64>>,
    pub row_id: Option<Categories>,
    pub places: Places,
}

impl Training {
    /// Finds the columns. The wildcards in `patterns` become names.
    pub fn open(
        path: &Path,
        roles: &Roles,
        reading: &Reading,
        patterns: &mut [Pattern],
        run: &Run,
    ) -> Result<Self> {
        Self::open_all(&[path.to_owned()], roles, reading, patterns, run)
    }

    /// The same for the table that has the rows of all these files in turn.
    pub fn open_all(
        paths: &[PathBuf],
        roles: &Roles,
        reading: &Reading,
        patterns: &mut [Pattern],
        run: &Run,
    ) -> Result<Self> {
        let mut file = TableFile::open_all(paths, reading, roles.names(), run)?;
        if file.is_joined() && !roles.sheets.labels.is_empty() && roles.row_id.is_none() {
            return Err(Error::Options(
                "a sheet's row numbers do not say which of the tables they are for; name a column of ids with --id".into(),
            ));
        }
        let singles = SingleRoles::find(&file, roles)?;
        let task = TaskColumns::named(&file, roles.task.as_deref())?;
        let mut taken: Vec<usize> = singles
            .flagged()
            .map(|(_, column)| column)
            .chain(task.positions())
            .chain(singles.label)
            .collect();
        taken.extend(file.select(&roles.features.ignore, &[])?);
        let passes_over =
            roles.passes_over_labels || (roles.label.is_none() && !roles.sheets.labels.is_empty());
        for name in LABEL_NAMES.iter().filter(|name| passes_over && file.has(name)) {
            if !roles.sheets.labels.is_empty() {
                run.warn(&format!(
                    "the table's column {name:?} is not read; to use its labels too, name it with --label"
                ));
            }
            taken.push(file.find(name)?);
        }
        let wanted_side = with_own_columns(&file, patterns, file.select(&roles.side, &taken)?, &taken)?;
        let side: Vec<usize> = wanted_side.iter().map(|&(column, _)| column).collect();
        taken.extend(&side);
        let features = file.select_or_rest(&roles.features.features, &taken)?;

        let mut others = (singles.flagged())
            .chain(task.positions().map(|column| ("--task", column)))
            .chain(features.iter().map(|&column| ("--features", column)))
            .chain(side.iter().map(|&column| ("--side", column)));
        if let Some((flag, label)) = others.find(|&(_, column)| Some(column) == singles.label) {
            let name = file.column_name(label);
            return Err(Error::Options(format!(
                "column {name:?} is the label, so it cannot be in {flag} too"
            )));
        }
        let is_side: HashSet<_> = side.iter().collect();
        if let Some(&both) = features.iter().find(|column| is_side.contains(column)) {
            let name = file.column_name(both);
            run.warn(&format!("column {name:?} is side data and a feature too, so prediction will need it"));
        }

        let is_feature: HashSet<_> = features.iter().collect();
        let only_side: Vec<usize> =
            side.iter().copied().filter(|column| !is_feature.contains(column)).collect();
        file.fill_absent(&only_side, "", "its rows have missing values there", run);
        file.fill_absent(singles.label.as_slice(), "", "it gives no labels", run);
        file.fill_absent(singles.sample_weight.as_slice(), "1", "its rows have the weight 1", run);

        let mut request = Request::default();
        let image_shape = roles.features.image_shape;
        let feature = if image_shape.is_some() { Want::Pixels } else { Want::Any };
        let label = match (roles.classification, roles.regression) {
            (true, _) => Want::Classes,
            (_, true) => Want::Numbers,
            _ => Want::Label,
        };
        let names = (roles.label.as_deref(), singles.row_id);
        let (answers, file) = roles.sheets.read(file, names, &label, reading, run)?;
        let singles = SingleRoles { label: singles.label.filter(|_| answers.is_none()), ..singles };
        let positions = Positions {
            answers,
            features: request.many(features.into_iter().map(|column| (column, feature.clone()))),
            image_shape,
            side: request.many(wanted_side),
            singles: singles.request(&mut request, label),
            task: task.request(&mut request, &Want::Ids),
        };
        Ok(Self { reader: file.reader(request, run)?, positions, is_read_again: false })
    }

    /// With a pipe kept on disk, so that [`into_file`](Self::into_file) can be read.
    pub fn keeping_pipe(self) -> Self {
        Self { is_read_again: true, ..self }
    }

    /// The file.
    pub fn into_file(self) -> TableFile {
        self.reader.into_file()
    }

    /// The labels of rows that `select` chose on their merit.
    pub fn chosen_labels(&self) -> usize {
        self.positions.answers.as_ref().map_or(0, |answers| answers.chosen)
    }

    /// All the rows.
    pub fn read_all(&mut self) -> Result<TrainingRows> {
        let mut all = None;
        self.reader.each_part("reading", !self.is_read_again, usize::MAX, |part| {
            all = Some(part);
            Ok(())
        })?;
        self.positions.take(all.ok_or_else(|| self.no_rows())?, 0)
    }

    /// One pass over the rows, shown as `stage`: `work` gets each part, and the number of rows before it.
    pub fn each_part(
        &mut self,
        stage: &str,
        last: bool,
        mut work: impl FnMut(&TrainingRows, usize) -> Result<()>,
    ) -> Result<()> {
        let width = self.features() + self.side_columns() + 2 + self.reader.further_values();
        let max_rows = (PART_CELLS / width).max(1);
        let mut first_row = 0;
        self.reader.each_part(stage, last && !self.is_read_again, max_rows, |chunk| {
            let rows = self.positions.take(chunk, first_row)?;
            work(&rows, first_row).map_err(|error| rows.places.locate(error))?;
            first_row += rows.features.rows();
            Ok(())
        })
    }

    /// The number of input columns.
    pub fn features(&self) -> usize {
        self.positions.features.len()
    }

    /// The number of side columns.
    pub fn side_columns(&self) -> usize {
        self.positions.side.len()
    }

    /// The error for a file that has only a header.
    pub fn no_rows(&self) -> Error {
        self.reader.file().no_rows()
    }
}

impl Positions {
    fn take(&self, mut chunk: Chunk, first_row: usize) -> Result<TrainingRows> {
        let SingleRoles { label, groups, sequence, time, sample_weight, row_id } = self.singles;
        let mut features = chunk.table(self.features.clone())?;
        if let Some(shape) = self.image_shape {
            features = features.with_image_shape(shape)?;
        }
        Ok(TrainingRows {
            features,
            labels: match &self.answers {
                Some(answers) => Some(answers.of(first_row..first_row + chunk.rows())?),
                None => label.map(|at| chunk.labels(at)).transpose()?,
            },
            side: (!self.side.is_empty()).then(|| chunk.table(self.side.clone())).transpose()?,
            task: self.task.take(&mut chunk)?,
            groups: groups.map(|at| chunk.ids(at)).transpose()?,
            sequence: sequence.map(|at| chunk.ids(at)).transpose()?,
            time: time.map(|at| chunk.numbers(at)),
            sample_weight: sample_weight.map(|at| chunk.numbers(at)),
            row_id: row_id.map(|at| chunk.ids(at)).transpose()?,
            places: chunk.places,
        })
    }
}

impl TrainingRows {
    /// The rows as the library takes them.
    pub fn dataset(&self) -> Dataset<'_> {
        Dataset::new(&self.features)
            .labels(self.labels.as_ref())
            .side(self.side.as_ref())
            .task(self.task.as_ref())
            .groups(self.groups.as_ref())
            .sequence(self.sequence.as_ref())
            .time(self.time.as_deref())
            .sample_weight(self.sample_weight.as_deref())
            .row_id(self.row_id.as_ref())
    }

    /// The number of rows that have a label.
    pub fn labelled(&self) -> usize {
        match &self.labels {
            Some(Labels::Classes(classes)) => (0..classes.len()).filter_map(|row| classes.get(row)).count(),
            Some(Labels::Numbers(numbers)) => numbers.iter().filter(|number| !number.is_nan()).count(),
            _ => 0,
        }
    }

    /// What was read, so that a wrong wildcard or a misread label shows before the work starts.
    pub fn in_words(&self) -> String {
        let mut tally = Tally::default();
        tally.add(self);
        tally.in_words(self.task.as_ref().map(|task| task.levels().len()))
    }
}

/// The counts of the rows that were read.
#[derive(Default)]
pub struct Tally {
    rows: usize,
    labelled: usize,
    /// It is empty unless the labels are classes.
    classes: HashSet<String>,
    features: usize,
    side_columns: usize,
}

impl Tally {
    pub fn add(&mut self, rows: &TrainingRows) {
        self.rows += rows.features.rows();
        self.labelled += rows.labelled();
        if let Some(Labels::Classes(classes)) = &rows.labels {
            self.classes.extend(classes.levels().iter().cloned());
        }
        self.features = rows.features.columns();
        self.side_columns = rows.side.as_ref().map_or(0, Table::columns);
    }

    /// For rows of this many `tasks`, if they have any.
    pub fn in_words(&self, tasks: Option<usize>) -> String {
        let mut words = format!("Read {}", counted(self.rows, "row"));
        if let Some(tasks) = tasks {
            words += &format!(" of {}", counted(tasks, "task"));
        }
        if self.labelled > 0 {
            let kind =
                if self.classes.is_empty() { "numbers".into() } else { counted(self.classes.len(), "class") };
            words += &format!(", {} labelled with {kind}", count(self.labelled));
        }
        words += &format!("; {}", counted(self.features, "feature"));
        if self.side_columns > 0 {
            words += &format!(" and {}", counted(self.side_columns, "side column"));
        }
        words
    }
}
