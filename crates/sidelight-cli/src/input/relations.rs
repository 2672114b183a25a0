//! Side information that has a file of its own: pairs of rows, and the distances between classes.

use std::path::{Path, PathBuf};

use clap::Args;
use sidelight::patterns::{LabelDistance, PairSource, Similarity};
use sidelight::{Error, Id, Pattern, PatternKind, Result, Run};

use crate::files::{Chunk, Reading, Request, TableFile, Want};

/// Each file fills in its pattern, which is added unless `--pattern` names it.
#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Side information in other files")]
pub struct Relations {
    /// For similarity: a table with the columns first and second, which hold row ids, and perhaps
    /// similar, which is true or false
    #[arg(long, value_name = "FILE", requires = "row_id")]
    pairs: Option<PathBuf>,
    /// For label-distance: a table with a row for each true class, named in the first column, and a
    /// column for each predicted class
    #[arg(long, value_name = "FILE")]
    costs: Option<PathBuf>,
    /// For label-distance: a table with the columns class and parent
    #[arg(long, value_name = "FILE", conflicts_with = "costs")]
    hierarchy: Option<PathBuf>,
}

impl Relations {
    /// The files that are read.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.pairs, &self.costs, &self.hierarchy].into_iter().flatten()
    }

    /// Reads the files into their patterns. Pairs refer to the column `row_id`.
    pub fn fill(
        &self,
        patterns: &mut Option<Vec<Pattern>>,
        row_id: Option<&str>,
        reading: &Reading,
        run: &Run,
    ) -> Result<()> {
        // Only what concerns the text as a whole carries over from the training table.
        let reading = &Reading {
            encoding: reading.encoding,
            decimal: reading.decimal,
            case: reading.case,
            ..Reading::default()
        };
        if let Some((path, row_id)) = self.pairs.as_ref().zip(row_id) {
            let takes_pairs = |kind: &PatternKind| matches!(kind, PatternKind::Similarity(own) if matches!(own.source, PairSource::Auto | PairSource::Listed));
            let pattern = find_or_add(patterns, takes_pairs, Similarity::default());
            pattern.columns = vec![row_id.into()];
            if let PatternKind::Similarity(options) = &mut pattern.kind {
                [options.dissimilar, options.similar] = read_pairs(path, reading, run)?;
            }
        }
        let distances = match (&self.costs, &self.hierarchy) {
            (Some(path), _) => read_costs(path, reading, run)?,
            (_, Some(path)) => read_hierarchy(path, reading, run)?,
            _ => return Ok(()),
        };
        let is_distance = |kind: &PatternKind| matches!(kind, PatternKind::LabelDistance(_));
        find_or_add(patterns, is_distance, LabelDistance::default()).kind =
            PatternKind::LabelDistance(distances);
        Ok(())
    }
}

fn find_or_add(
    patterns: &mut Option<Vec<Pattern>>,
    fits: impl Fn(&PatternKind) -> bool,
    new: impl Into<Pattern>,
) -> &mut Pattern {
    let patterns = patterns.get_or_insert_default();
    let position = patterns.iter().position(|pattern| fits(&pattern.kind)).unwrap_or_else(|| {
        patterns.push(new.into());
        patterns.len() - 1
    });
    &mut patterns[position]
}

/// Opens a table, and asks for these two columns of names.
fn open_with(path: &Path, names: [&str; 2], reading: &Reading, run: &Run) -> Result<(TableFile, Request)> {
    let file = TableFile::open(path, reading, &names.map(String::from), run)?;
    let mut request = Request::default();
    for name in names {
        request.one(file.find(name)?, Want::Ids);
    }
    Ok((file, request))
}

/// Takes a column of names, none of which may be missing.
fn every_name(chunk: &mut Chunk, position: usize) -> Result<Vec<String>> {
    let names = chunk.ids(position)?;
    let missing = |row| chunk.cell_error(row, position, "the cell is empty; fill it in, or delete the row");
    (0..names.len()).map(|row| names.get(row).map(String::from).ok_or_else(|| missing(row))).collect()
}

/// The dissimilar pairs, and the similar ones.
fn read_pairs(path: &Path, reading: &Reading, run: &Run) -> Result<[Vec<[Id; 2]>; 2]> {
    let (file, mut request) = open_with(path, ["first", "second"], reading, run)?;
    let similar = match file.width() {
        2 => None,
        _ => Some(request.one(file.find("similar")?, Want::Numbers)),
    };
    let mut chunk = file.reader(request, run)?.read_all()?;
    let flags = similar.map_or(vec![1.0; chunk.rows()], |position| chunk.numbers(position));
    let ids = every_name(&mut chunk, 0)?.into_iter().zip(every_name(&mut chunk, 1)?);
    let mut pairs = [Vec::new(), Vec::new()];
    for (row, ((first, second), flag)) in ids.zip(flags).enumerate() {
        if flag != 0.0 && flag != 1.0 {
            return Err(chunk.cell_error(row, 2, "give true or false, or 1 or 0"));
        }
        pairs[flag as usize].push([first.into(), second.into()]);
    }
    Ok(pairs)
}

fn read_hierarchy(path: &Path, reading: &Reading, run: &Run) -> Result<LabelDistance> {
    let (file, request) = open_with(path, ["class", "parent"], reading, run)?;
    let mut chunk = file.reader(request, run)?.read_all()?;
    let (classes, parents) = (every_name(&mut chunk, 0)?, chunk.ids(1)?);
    let mut distances = LabelDistance::default();
    for (row, class) in classes.into_iter().enumerate() {
        // A root has no parent.
        if let Some(parent) = parents.get(row)
            && distances.hierarchy.insert(class, parent.into()).is_some()
        {
            return Err(chunk.cell_error(row, 0, "this class has a parent already; give each class one"));
        }
    }
    Ok(distances)
}

fn read_costs(path: &Path, reading: &Reading, run: &Run) -> Result<LabelDistance> {
    let file = TableFile::open(path, reading, [], run)?;
    let mut request = Request::default();
    request.one(0, Want::Ids);
    request.many((1..file.width()).map(|column| (column, Want::Numbers)));
    let mut reader = file.reader(request, run)?;
    let mut chunk = reader.read_all()?;
    let (classes, file) = (every_name(&mut chunk, 0)?, reader.file());
    let order = classes.iter().map(|class| file.find(class)).collect::<Result<Vec<_>>>()?;
    if !(1..file.width()).all(|column| order.contains(&column)) || order.len() + 1 != file.width() {
        return Err(Error::Input(format!(
            "{}: the rows and the columns name different classes; give one row and one column for each",
            file.name()
        )));
    }
    let mut costs = vec![Vec::new(); classes.len()];
    for position in order {
        for (row, cost) in chunk.numbers(position).into_iter().enumerate() {
            if cost.is_nan() || cost < 0.0 {
                return Err(chunk.cell_error(
                    row,
                    position,
                    "the cost is missing or negative; give 0 or more",
                ));
            }
            costs[row].push(cost);
        }
    }
    Ok(LabelDistance::default().costs(costs).classes(classes.into_iter().map(Id::from).collect::<Vec<_>>()))
}
