//! The labels of a table, from its own column and from any number of sheets.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::cell::quoted;
use sidelight::unstable::{MISSING, alike_but_for_case};
use sidelight::{Categories, Error, Labels, Result, Run, ValueKind};

use super::LABEL;
use super::lookup::look_up;
use super::read::{Answer, SheetReader, WantedLabels, answers};
use crate::files::{Case, Reading, Request, Speller, TableFile, Want};
use crate::input::{LabelColumn, LabelSource};

#[derive(Debug, Clone, Default, Args)]
pub struct Sheets {
    /// Sheets from `select` whose column of labels is filled in, wholly or partly. Repeat it for several
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub labels: Vec<PathBuf>,
}

/// The rows of a table that have a label.
pub struct Answers {
    /// Their positions, ascending.
    rows: Vec<usize>,
    labels: Labels,
    /// How many of them were chosen on their merit.
    pub chosen: usize,
}

impl Sheets {
    /// The name of the labels: that which was `given`, or else the sheets' own.
    pub fn label_name(&self, given: Option<&String>) -> Option<String> {
        given.cloned().or_else(|| (!self.labels.is_empty()).then(|| LABEL.into()))
    }

    /// Where the labels of each of the `wanted` targets are. One without a name has the sheets' own. `id` is the `table`'s column
    /// of ids.
    pub fn label_columns(
        &self,
        mut table: TableFile,
        wanted: Vec<(Option<String>, Want)>,
        id: Option<usize>,
        reading: &Reading,
        run: &Run,
    ) -> Result<(Vec<LabelColumn>, TableFile)> {
        let targets: Vec<String> = wanted.iter().filter_map(|(name, _)| name.clone()).collect();
        let mut columns = Vec::new();
        for (name, want) in wanted {
            let source = match &name {
                Some(name) if self.labels.is_empty() => LabelSource::Column(table.find(name)?),
                _ => {
                    let wanted = WantedLabels { label: name.as_deref(), targets: &targets, id, want: &want };
                    let answers;
                    (answers, table) = self.read(table, wanted, reading, run)?;
                    LabelSource::Sheets(answers)
                }
            };
            columns.push(LabelColumn { name: name.unwrap_or_else(|| LABEL.into()), want, source });
        }
        Ok((columns, table))
    }

    /// Reads one target's labels from the sheets, and from the `table` if it has their column.
    fn read(
        &self,
        table: TableFile,
        wanted: WantedLabels<'_>,
        reading: &Reading,
        run: &Run,
    ) -> Result<(Answers, TableFile)> {
        let WantedLabels { label, id, want, .. } = wanted;
        let reader = SheetReader { table: &table, wanted, reading, run };
        let entries: Vec<_> = self
            .labels
            .iter()
            .enumerate()
            .map(|(number, path)| reader.read(number, path))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        let (rows, mut table) =
            if entries.is_empty() { (Vec::new(), table) } else { look_up(&entries, table, id, run)? };
        let mut all: Vec<(usize, Answer)> = Vec::new();
        if let Some(name) = label.filter(|name| table.has(name)) {
            let (mut request, mut first_row) = (Request::default(), 0);
            request.one(table.find(name)?, want.clone());
            let mut reader = table.reader(request, run)?;
            reader.each_part("reading the labels", false, 1 << 20, |mut chunk| {
                all.extend(
                    answers(&mut chunk, 0)?.into_iter().map(|(row, answer)| (first_row + row, answer)),
                );
                first_row += chunk.rows();
                Ok(())
            })?;
            table = reader.into_file();
        }
        let chosen: HashSet<usize> =
            rows.iter().zip(&entries).filter(|pair| pair.1.is_chosen).map(|pair| *pair.0).collect();
        all.extend(rows.into_iter().zip(entries.into_iter().map(|entry| entry.answer)));
        let (rows, answers): (Vec<usize>, Vec<Answer>) =
            without_repeats(all, reading.case)?.into_iter().unzip();
        Ok((Answers { rows, labels: typed(&answers, want, reading)?, chosen: chosen.len() }, table))
    }
}

/// One label for each row, and one spelling for each class.
fn without_repeats(all: Vec<(usize, Answer)>, case: Option<Case>) -> Result<BTreeMap<usize, Answer>> {
    let (mut speller, mut by_row) =
        (Speller::new([].into(), case == Some(Case::Insensitive)), BTreeMap::<usize, Answer>::new());
    for (row, mut answer) in all {
        answer.text = speller.spell(&answer.text);
        let earlier = by_row.entry(row).or_insert_with(|| answer.clone());
        if earlier.text != answer.text {
            return Err(Error::Input(format!(
                "{}: the label is {}, but the same row has {} in {}; correct or empty one of them",
                answer.place,
                quoted(&answer.text),
                quoted(&earlier.text),
                earlier.place
            )));
        }
    }
    Ok(by_row)
}

/// The labels, as if they were one column.
fn typed(answers: &[Answer], want: &Want, reading: &Reading) -> Result<Labels> {
    let values = Categories::from_text(answers.iter().map(|answer| Some(&answer.text)));
    let (levels, word) =
        (values.levels().to_vec(), answers.iter().find(|answer| answer.text.parse::<f64>().is_err()));
    if let Some((word, number)) = word.zip(answers.iter().find(|answer| answer.is_number)) {
        return Err(Error::Input(format!(
            "{}: {} is not a number, as the label in {} is; correct it, or if the labels are classes, add --classification",
            word.place,
            quoted(&word.text),
            number.place
        )));
    }
    if let Some([first, second]) = alike_but_for_case(&levels).filter(|_| reading.case.is_none()) {
        let place = answers.iter().find(|answer| answer.text == second).map_or("", |answer| &answer.place);
        return Err(Error::Input(format!(
            "{place}: the labels {} and {} differ only in letter case; use --case insensitive if they are one class, or --case \
             sensitive if they are two",
            quoted(first),
            quoted(second)
        )));
    }
    let kind = ValueKind::of_classes(&levels, None, &reading.not_missing);
    let values = Categories::from_codes(levels, values.codes().to_vec(), kind)?;
    Ok(match want {
        Want::Label => Labels::inferred(values),
        Want::Numbers => {
            Labels::Numbers(answers.iter().map(|answer| answer.text.parse().unwrap_or(f64::NAN)).collect())
        }
        _ => Labels::Classes(values),
    })
}

impl Answers {
    /// The labels of these rows of the table.
    pub fn of(&self, rows: Range<usize>) -> Result<Labels> {
        let within = self.rows.partition_point(|&row| row < rows.start)
            ..self.rows.partition_point(|&row| row < rows.end);
        fn spread<T: Copy>(
            all: &[T],
            gap: T,
            places: impl Iterator<Item = (usize, usize)>,
            count: usize,
        ) -> Vec<T> {
            let mut values = vec![gap; count];
            places.for_each(|(from, to)| values[to] = all[from]);
            values
        }
        let places = within.map(|at| (at, self.rows[at] - rows.start));
        Ok(match &self.labels {
            Labels::Numbers(numbers) => Labels::Numbers(spread(numbers, f64::NAN, places, rows.len())),
            Labels::Classes(classes) => {
                let codes = spread(classes.codes(), MISSING, places, rows.len());
                Labels::Classes(Categories::from_codes(classes.levels().to_vec(), codes, classes.kind())?)
            }
            _ => unreachable!("labels are classes or numbers"),
        })
    }
}
