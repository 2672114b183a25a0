//! The wanted columns of a table, a chunk at a time.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use rayon::prelude::*;
use sidelight::unstable::cell::{Calendar, Gaps, MAX_DAYS, digits_in, quoted};
use sidelight::unstable::{Declared, Storage, TextValues, alike_but_for_case};
use sidelight::{ColumnType, FittedModel, Result, Run};

use super::TableFile;
use super::block::Block;
use super::chunk::{Chunk, Names, Places, Values};
use super::columns::{NOT_UTF8, Stored};
use super::convert::{Converter, Kind};
use super::file::{Blocks, Supply};
use super::survey::Survey;
use crate::files::{Case, Reading};

/// How a column is to be read.
#[derive(Debug, Clone, PartialEq)]
pub enum Want {
    /// As numbers, lists or categories, whichever it holds.
    Any,
    /// As numbers, which may be written as booleans or dates.
    Numbers,
    /// As numbers in this unit.
    Amounts(String),
    /// As numbers, or lists of numbers.
    Pixels,
    /// As numbers, where a date stands for a spreadsheet's serial number.
    Serials,
    /// As dates, which were about this many days after 1970 in fit, and perhaps had this form. They may be written as numbers.
    Dates(f64, Option<String>, Calendar),
    /// As categories, spelled like these wherever they are the same.
    Categories(Arc<[String]>),
    /// As classes or numbers, whichever it holds.
    Label,
    /// As classes.
    Classes,
    /// As names, exactly as typed.
    Ids,
    /// The same, for a model that has tasks with these ids, which would otherwise mark gaps.
    Tasks(Vec<String>),
    /// As free text or paths.
    Words,
    /// As typed, with no word taken for a missing value.
    Text,
}

impl Want {
    /// Whether a column of lists can be read in this way.
    pub(super) fn takes_lists(&self) -> bool {
        matches!(self, Self::Any | Self::Pixels | Self::Text)
    }

    /// The ids of a model's tasks, and of others.
    pub fn tasks_of(model: &FittedModel) -> Self {
        let Some(model) = model.tasks() else { return Self::Ids };
        let gaps = Gaps::default();
        let known = model.assignments();
        let ids = known.tasks().iter().chain(known.values_by_column().flatten());
        Self::Tasks(ids.filter(|id| gaps.among_names(id)).cloned().collect())
    }
}

/// The columns to read. Each gets a position, by which it is taken from a [`Chunk`].
#[derive(Debug, Clone, Default)]
pub struct Request {
    wanted: Vec<(usize, Want)>,
}

impl Request {
    /// Adds a column, and returns its position.
    pub fn one(&mut self, column: usize, want: Want) -> usize {
        self.wanted.push((column, want));
        self.wanted.len() - 1
    }

    /// Adds columns, and returns their positions.
    pub fn many(&mut self, columns: impl IntoIterator<Item = (usize, Want)>) -> Range<usize> {
        let start = self.wanted.len();
        self.wanted.extend(columns);
        start..self.wanted.len()
    }
}

/// A table whose wanted columns have known kinds.
pub struct Reader {
    file: TableFile,
    wanted: Vec<(usize, Want)>,
    kinds: Vec<Kind>,
    /// One for each of the table's files.
    converters: Vec<Converter>,
    /// By file and position, the number for 1970-01-01 in each column of dates whose values have been seen.
    epochs: HashMap<(usize, usize), f64>,
    run: Run,
}

impl TableFile {
    /// Surveys the wanted columns.
    pub fn reader(mut self, Request { mut wanted }: Request, run: &Run) -> Result<Reader> {
        let Reading { numeric, categorical, dates, text, .. } = self.reading.clone();
        for (names, column_type) in [
            (numeric, ColumnType::Number),
            (dates, ColumnType::Date),
            (text, ColumnType::Text),
            (categorical, ColumnType::Category),
        ] {
            for column in self.select(&names, &[])? {
                self.headings[column].given = Some(column_type);
            }
        }
        self.mark_signals()?;
        for (column, want) in &mut wanted {
            self.check_in_all(*column, want)?;
            let heading = &self.headings[*column];
            if heading.name.contains('\u{fffd}') {
                return Err(self.error(format!("column {}: {NOT_UTF8}", quoted(&heading.name))));
            }
            match (&*want, heading.given) {
                _ if heading.stored == Stored::Lists => {}
                (Want::Any, _) if heading.signal.is_some() => *want = Want::Numbers,
                (Want::Any | Want::Label, Some(ColumnType::Number | ColumnType::Date)) => {
                    *want = Want::Numbers
                }
                (Want::Any, Some(ColumnType::Text)) => *want = Want::Words,
                (Want::Any, Some(_)) => *want = Want::Categories(Arc::new([])),
                (Want::Label, Some(_)) => *want = Want::Classes,
                _ => {}
            }
        }
        let gaps = Gaps::new(&self.reading.missing, &self.reading.not_missing);
        let (kinds, converters) = Survey { table: &self, wanted: &wanted, gaps: &gaps }.run(run)?;
        Ok(Reader { file: self, wanted, kinds, converters, epochs: HashMap::new(), run: run.clone() })
    }
}

/// A block, and the position of its file among the table's.
type FileBlock = (usize, Block);

impl Reader {
    /// The file.
    pub fn file(&self) -> &TableFile {
        &self.file
    }

    /// The file, to be read in another way. No pass may have been the last.
    pub fn into_file(self) -> TableFile {
        self.file
    }

    /// Whether the column at this position is read as numbers.
    pub fn is_numeric(&self, position: usize) -> bool {
        self.kinds[position].is_numeric()
    }

    /// One pass over the rows, shown as `stage`. If it is not the `last`, a pipe is kept on disk.
    pub fn chunks(&mut self, stage: &str, last: bool) -> Result<impl Iterator<Item = Result<Chunk>>> {
        let blocks_of = |file: usize| self.file.files[file].blocks(self.supplies(file), last);
        let files: Vec<Blocks> = (0..self.file.files.len()).map(blocks_of).collect();
        // One thread unpacks and splits the next block while the others convert and use this one.
        let (sender, receiver) = mpsc::sync_channel(1);
        let send = move || {
            for (file, mut blocks) in files.into_iter().enumerate() {
                while let Some(block) = blocks.next_block().transpose() {
                    let failed = block.is_err();
                    if sender.send(block.map(|block| Some((file, block)))).is_err() || failed {
                        return;
                    }
                }
            }
            _ = sender.send(Ok(None));
        };
        std::thread::Builder::new().spawn(send).map_err(|error| self.file.error(error))?;
        let mut next = move || self.receive(&receiver)?.map(|block| self.convert(block, stage)).transpose();
        Ok(std::iter::from_fn(move || next().transpose()).fuse())
    }

    /// How this one of the table's files gives each wanted column.
    fn supplies(&self, file: usize) -> Vec<Supply> {
        let table = &self.file;
        let supply = |(&(column, _), kind): (&(usize, Want), &Kind)| {
            let own = table.position_in(file, column).map(|position| &table.files[file].headings[position]);
            let stores_dates = own.is_some_and(|own| matches!(own.storage, Storage::Dates(_)));
            // Parquet's dates must not pass for another file's numbers, nor the reverse. As text, they are refused.
            let is_at_odds = match kind {
                Kind::Dates(_) => !stores_dates,
                _ => stores_dates && table.headings[column].stored == Stored::Text,
            };
            table.supply(file, column, kind.is_text() || is_at_odds)
        };
        self.wanted.iter().zip(&self.kinds).map(supply).collect()
    }

    /// Waits for a block, but not past a Ctrl-C.
    fn receive(&self, receiver: &Receiver<Result<Option<FileBlock>>>) -> Result<Option<FileBlock>> {
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(block) => return block,
                Err(RecvTimeoutError::Timeout) => self.run.check()?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(self.file.error("the file is damaged; copy it again"));
                }
            }
        }
    }

    fn convert(&mut self, (file, block): FileBlock, stage: &str) -> Result<Chunk> {
        let (converter, kinds, wanted) = (&self.converters[file], &mut self.kinds, &self.wanted);
        let converted: Vec<_> = self.run.install(|| {
            let columns = block.columns.into_par_iter().zip(kinds).zip(wanted).enumerate();
            Ok(columns
                .map(|(at, ((cells, kind), (_, want)))| converter.convert(at, cells, kind, remedy(want)))
                .collect())
        })?;
        let faults = converted
            .iter()
            .zip(&self.wanted)
            .filter_map(|(values, wanted)| Some((values.as_ref().err()?, wanted.0)));
        if let Some(((row, problem), column)) = faults.min_by_key(|((row, _), _)| *row) {
            return Err(self.file.files[file].cell_error(
                block.lines[*row],
                self.file.column_name(column),
                problem,
            ));
        }
        let mut chunk = self.chunk(converted.into_iter().flatten().collect());
        self.convert_serials(&mut chunk, file);
        self.complete_image_paths(&mut chunk, file);
        chunk.places = Places::new(self.file.files[file].place_prefix().into(), &block.lines);
        match block.share_read {
            Some(share) => self.run.report(stage, self.file.percent_read(file, share), 100)?,
            None => self.run.check()?,
        }
        Ok(chunk)
    }

    /// Plain numbers in a column of dates are days since 1970 or a spreadsheet's serial numbers, which are 70 years
    /// apart. They are read as whichever lie nearer to the dates in fit.
    fn convert_serials(&mut self, chunk: &mut Chunk, file: usize) {
        let serial_of_1970 = self.file.files[file].serial_of_1970;
        for (position, (values, (_, want))) in chunk.columns.iter_mut().zip(&self.wanted).enumerate() {
            let Values::Wide(values) = values else { continue };
            let has_dates = matches!(chunk.declared[position].storage, Storage::Dates(_));
            if has_dates && *want == Want::Serials {
                values.iter_mut().for_each(|value| *value += serial_of_1970);
            }
            let Want::Dates(usual, format, _) = want else { continue };
            let known = || values.iter().filter(|value| !value.is_nan());
            // The library reads digits such as 20240131.
            let are_digits =
                format.as_deref().and_then(digits_in).is_some() || known().any(|&value| value >= MAX_DAYS);
            if has_dates || are_digits || known().next().is_none() {
                continue;
            }
            let epoch = *self.epochs.entry((file, position)).or_insert_with(|| {
                if known().sum::<f64>() / (known().count() as f64) < usual + serial_of_1970 / 2.0 {
                    return 0.0;
                }
                self.run.warn(&format!(
                    "the numbers in column {} are far from its dates in training, so they are read as a spreadsheet's \
                     serial numbers",
                    quoted(&chunk.names[position])
                ));
                serial_of_1970
            });
            values.iter_mut().for_each(|value| *value -= epoch);
        }
    }

    /// Where the paths in the cells start, if that is one folder for all the files.
    fn common_folder(&self) -> Option<&Path> {
        let first = self.file.files[0].folder.as_deref();
        first.filter(|_| self.file.files.iter().all(|file| file.folder.as_deref() == first))
    }

    /// A column has one folder for its images. If the files are in several, each path takes its own file's folder along.
    fn complete_image_paths(&self, chunk: &mut Chunk, file: usize) {
        let (None, Some(folder)) = (self.common_folder(), &self.file.files[file].folder) else { return };
        for (values, (_, want)) in chunk.columns.iter_mut().zip(&self.wanted) {
            let (Values::Names(Names { levels, codes, .. }), Want::Any) = (values, want) else { continue };
            if type_of_names(levels, codes) != ColumnType::Image {
                continue;
            }
            for cell in levels {
                let path = folder.join(&cell);
                if path.is_file() {
                    *cell = path.to_string_lossy().into_owned();
                }
            }
        }
    }

    fn chunk(&self, columns: Vec<Values>) -> Chunk {
        let folder = self.common_folder();
        let names = self.wanted.iter().map(|&(column, _)| self.file.column_name(column).to_owned()).collect();
        let declared = |((column, _), kind): (&(usize, Want), &Kind)| {
            let (file, heading) = (&self.file, &self.file.headings[*column]);
            let storage = match kind {
                Kind::Dates(format) => Storage::Dates(Some(format.clone())),
                Kind::Amounts(unit) => Storage::Amounts(unit.clone()),
                Kind::Times => Storage::Durations,
                _ if kind.is_numeric() == (heading.storage == Storage::Strings) => Storage::Plain,
                _ => heading.storage.clone(),
            };
            let (folder, is_case_sensitive) = (
                folder.filter(|_| kind.is_text()).map(Path::to_owned),
                file.reading.case == Some(Case::Sensitive),
            );
            Declared { given: heading.given, storage, is_case_sensitive, folder, ..Declared::default() }
        };
        let declared = self.wanted.iter().zip(&self.kinds).map(declared).collect();
        let copy_types = self.wanted.iter().map(|&(column, _)| self.file.copy_type(column)).collect();
        let signals =
            self.wanted.iter().map(|&(column, _)| self.file.headings[column].signal.clone()).collect();
        Chunk { names, declared, signals, copy_types, columns, places: Places::default() }
    }

    /// All rows at once. There must be some.
    pub fn read_all(&mut self) -> Result<Chunk> {
        self.read_any()?.ok_or_else(|| self.file.no_rows())
    }

    /// All rows at once, unless there are none.
    pub fn read_any(&mut self) -> Result<Option<Chunk>> {
        let mut all = None;
        self.each_part("reading", true, usize::MAX, |part| {
            all = Some(part);
            Ok(())
        })?;
        Ok(all)
    }

    /// About how many more values than columns a row has, because some columns hold lists.
    pub fn further_values(&self) -> usize {
        self.wanted.iter().map(|&(column, _)| self.file.headings[column].row_values - 1).sum()
    }

    /// One pass, as [`chunks`](Self::chunks) makes it, in parts of about `rows` rows.
    pub fn each_part(
        &mut self,
        stage: &str,
        last: bool,
        rows: usize,
        mut work: impl FnMut(Chunk) -> Result<()>,
    ) -> Result<()> {
        let empty = self.chunk(self.kinds.iter().map(Kind::empty).collect());
        let (wanted, case) = (
            self.wanted.clone(),
            if self.file.is_typed() { Some(Case::Sensitive) } else { self.file.reading.case },
        );
        let mut chunks = self.chunks(stage, last)?;
        loop {
            let part = empty.clone().gather(&mut chunks, rows)?;
            if part.rows() == 0 {
                return Ok(());
            }
            check_case(&part, &wanted, case)?;
            work(part)?;
        }
    }
}

/// Refuses categories or ids that differ only in letter case, unless the flag has settled what they are.
fn check_case(all: &Chunk, wanted: &[(usize, Want)], case: Option<Case>) -> Result<()> {
    for (position, (_, want)) in wanted.iter().enumerate() {
        let remedy = match (want, case) {
            (Want::Any, None) => "use --case insensitive",
            (Want::Categories(known), None) if known.is_empty() => "use --case insensitive",
            (Want::Ids | Want::Tasks(_), None | Some(Case::Insensitive)) => "spell them alike",
            _ => continue,
        };
        if let Values::Names(Names { levels, codes, .. }) = all.values(position)
            && let Some([first, second]) = alike_but_for_case(levels)
            // In text and in ids, case matters little.
            && (*want != Want::Any || type_of_names(levels, codes) == ColumnType::Category)
        {
            let row =
                codes.iter().position(|&code| levels.get(code as usize).is_some_and(|level| level == second));
            let problem = format!(
                "{} and {} differ only in letter case; {remedy} if they are one, or use --case sensitive if they are two",
                quoted(first),
                quoted(second)
            );
            return Err(all.cell_error(row.unwrap_or(0), position, &problem));
        }
    }
    Ok(())
}

/// What the library will take these names for.
fn type_of_names(levels: &[String], codes: &[u32]) -> ColumnType {
    let mut values: Vec<(&str, usize)> = levels.iter().map(|level| (level.as_str(), 0)).collect();
    codes.iter().for_each(|&code| values.get_mut(code as usize).into_iter().for_each(|value| value.1 += 1));
    TextValues(&values).type_of_names()
}

fn remedy(want: &Want) -> &'static str {
    match want {
        Want::Any => "; if the column holds categories, name it with --categorical",
        Want::Label => "; if the labels are classes, add --classification",
        _ => "",
    }
}
