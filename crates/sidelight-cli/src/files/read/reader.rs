//! The wanted columns of a file, a chunk at a time.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use rayon::prelude::*;
use sidelight::{Result, Run};

use super::TableFile;
use super::block::Block;
use super::chunk::{Chunk, Places, Values};
use super::columns::{NOT_UTF8, Stored};
use super::convert::{Converter, Kind};
use super::survey::Survey;
use crate::files::cell::{Gaps, alike_but_for_case, quoted};

/// How a column is to be read.
#[derive(Debug, Clone, PartialEq)]
pub enum Want {
    /// As numbers or categories, whichever it holds.
    Any,
    /// As numbers, which may be written as booleans or dates.
    Numbers,
    /// As categories, spelled like these wherever they are the same.
    Categories(Arc<[String]>),
    /// As classes or numbers, whichever it holds.
    Label,
    /// As classes.
    Classes,
    /// As names, exactly as typed.
    Ids,
    /// As typed, with no word taken for a missing value.
    Text,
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

/// A file whose wanted columns have known kinds.
pub struct Reader {
    file: TableFile,
    wanted: Vec<(usize, Want)>,
    kinds: Vec<Kind>,
    converter: Converter,
    run: Run,
}

impl TableFile {
    /// Surveys the wanted columns.
    pub fn reader(self, Request { mut wanted }: Request, run: &Run) -> Result<Reader> {
        let mut forced = vec![None; self.headings.len()];
        self.select(&self.reading.numeric, &[])?.into_iter().for_each(|column| forced[column] = Some(false));
        self.select(&self.reading.categorical, &[])?
            .into_iter()
            .for_each(|column| forced[column] = Some(true));
        for (column, want) in &mut wanted {
            let heading = &self.headings[*column];
            if let Stored::Other(kind) = &heading.stored {
                let name = quoted(&heading.name);
                return Err(self.source.error(format!(
                    "column {name} has the type {kind}; leave it out, or store it as numbers or text"
                )));
            }
            if heading.name.contains('\u{fffd}') {
                return Err(self.source.error(format!("column {}: {NOT_UTF8}", quoted(&heading.name))));
            }
            match (&*want, forced[*column]) {
                (Want::Any | Want::Label, Some(false)) => *want = Want::Numbers,
                (Want::Any, Some(true)) => *want = Want::Categories(Arc::new([])),
                (Want::Label, Some(true)) => *want = Want::Classes,
                _ => {}
            }
        }
        let gaps = Gaps::new(&self.reading);
        let (kinds, marks) = Survey { file: &self, wanted: &wanted, gaps: &gaps }.run(run)?;
        Ok(Reader { file: self, wanted, kinds, converter: Converter { gaps, marks }, run: run.clone() })
    }
}

impl Reader {
    /// The file.
    pub fn file(&self) -> &TableFile {
        &self.file
    }

    /// Whether the column at this position is read as numbers.
    pub fn is_numeric(&self, position: usize) -> bool {
        self.kinds[position].is_numeric()
    }

    /// One pass over the rows, shown as `stage`. If it is not the `last`, a pipe is kept on disk.
    pub fn chunks(&mut self, stage: &str, last: bool) -> Result<impl Iterator<Item = Result<Chunk>>> {
        let columns: Vec<_> = self
            .wanted
            .iter()
            .zip(&self.kinds)
            .map(|(wanted, kind)| (wanted.0, !kind.is_numeric()))
            .collect();
        let mut blocks = self.file.blocks(&columns, last)?;
        // One thread unpacks and splits the next block while the others convert and use this one.
        let (sender, receiver) = mpsc::sync_channel(1);
        let send = move || {
            while let Some(block) = blocks.next_block().transpose() {
                let failed = block.is_err();
                if sender.send(block.map(Some)).is_err() || failed {
                    return;
                }
            }
            _ = sender.send(Ok(None));
        };
        std::thread::Builder::new().spawn(send).map_err(|error| self.file.source.io_error(error))?;
        let mut next = move || self.receive(&receiver)?.map(|block| self.convert(block, stage)).transpose();
        Ok(std::iter::from_fn(move || next().transpose()).fuse())
    }

    /// Waits for a block, but not past a Ctrl-C.
    fn receive(&self, receiver: &Receiver<Result<Option<Block>>>) -> Result<Option<Block>> {
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(block) => return block,
                Err(RecvTimeoutError::Timeout) => self.run.check()?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(self.file.source.error("the file is damaged; copy it again"));
                }
            }
        }
    }

    fn convert(&mut self, block: Block, stage: &str) -> Result<Chunk> {
        let (converter, kinds, wanted) = (&self.converter, &mut self.kinds, &self.wanted);
        let converted: Vec<_> = self.run.install(|| {
            let columns = block.columns.into_par_iter().zip(kinds).zip(wanted);
            Ok(columns
                .map(|((cells, kind), (_, want))| converter.convert(cells, kind, remedy(want)))
                .collect())
        })?;
        let faults = converted
            .iter()
            .zip(&self.wanted)
            .filter_map(|(values, wanted)| Some((values.as_ref().err()?, wanted.0)));
        if let Some(((row, problem), column)) = faults.min_by_key(|((row, _), _)| *row) {
            return Err(self.file.cell_error(block.lines[*row], column, problem));
        }
        let mut chunk = self.chunk(converted.into_iter().flatten().collect());
        block.lines.iter().for_each(|&line| chunk.places.push(line));
        match block.share_read {
            Some(share) => self.run.report(stage, (share * 100.0) as usize, 100)?,
            None => self.run.check()?,
        }
        Ok(chunk)
    }

    fn chunk(&self, columns: Vec<Values>) -> Chunk {
        let names = self.wanted.iter().map(|&(column, _)| self.file.column_name(column).to_owned()).collect();
        Chunk { names, columns, places: Places::new(self.file.place_prefix()) }
    }

    /// All rows at once. There must be some.
    pub fn read_all(&mut self) -> Result<Chunk> {
        let mut all = None;
        self.each_part("reading", true, usize::MAX, |part| {
            all = Some(part);
            Ok(())
        })?;
        all.ok_or_else(|| self.file.no_rows())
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
        let (wanted, run) = (self.wanted.clone(), self.run.clone());
        let wanted = if self.file.reading.case.is_none() { &wanted[..] } else { &[] };
        let mut chunks = self.chunks(stage, last)?;
        loop {
            let part = empty.clone().gather(&mut chunks, rows)?;
            if part.rows() == 0 {
                return Ok(());
            }
            warn_of_case(&part, wanted, &run);
            work(part)?;
        }
    }
}

fn warn_of_case(all: &Chunk, wanted: &[(usize, Want)], run: &Run) {
    for (position, (_, want)) in wanted.iter().enumerate() {
        if let (Want::Any | Want::Ids, Values::Names(names)) = (want, all.values(position))
            && let Some([first, second]) = alike_but_for_case(&names.levels)
        {
            let (name, first, second) = (quoted(&all.names[position]), quoted(first), quoted(second));
            let remedy = if *want == Want::Any { "use --case insensitive" } else { "spell them alike" };
            run.warn(&format!(
                "in column {name}, {first} and {second} count as different; if they are one, {remedy}"
            ));
        }
    }
}

fn remedy(want: &Want) -> &'static str {
    match want {
        Want::Any => "; if the column holds categories, name it with --categorical",
        Want::Label => "; if the labels are classes, add --classification",
        _ => "",
    }
}
