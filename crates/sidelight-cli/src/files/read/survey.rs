//! Samples each wanted column, until the library can say what it holds.
//!
//! What a column holds is judged from the samples of all the table's files together. How numbers and dates are written
//! is each file's own affair, and a file that leaves it open follows the others.

use std::collections::HashMap;

use sidelight::unstable::cell::{Calendar, Gaps, Marks, digits_in, doubt_between, quoted, without_word};
use sidelight::unstable::{DateForm, Quantities, Storage, TextValues, alike_but_for_case};
use sidelight::{ColumnType, Error, Result, Run, ValueKind};

use super::block::{Block, Cells};
use super::columns::{Heading, Stored};
use super::convert::{Converter, Kind};
use super::file::InputFile;
use super::sample::{Line, Sample, Value};
use super::{TableFile, Want};
use crate::files::cell::Speller;
use crate::files::{Case, Decimal};

/// Values sampled from each column of a file, unless the table is very wide. A column that is still in doubt
/// is sampled further, up to `MAX_GROWTH` times as far.
const SAMPLE: usize = 1000;
const SAMPLED_CELLS: usize = 300_000;
const MAX_GROWTH: usize = 256;
/// The distinct values of all columns that are pooled. At some 100 bytes each, they take 100 MB, however many files there are.
const POOLED_VALUES: usize = 1 << 20;

/// What the survey makes of a column.
enum Finding {
    Sure(Kind),
    /// Categories that look like numbers, of which the user is told.
    Codes(Kind),
    /// More cells might tell otherwise.
    Likely(Kind),
    /// Dates in one of two forms, with the line and the message unless more cells tell which.
    EitherWay([&'static str; 2], Line, String),
    /// The line and the message, unless more cells settle it.
    Doubt(Line, String),
}

impl Finding {
    /// The form of its dates, if it is sure of one.
    fn date_form(&self) -> Option<&str> {
        match self {
            Self::Sure(Kind::Dates(form)) => Some(form),
            _ => None,
        }
    }
}

/// What one file shows by itself.
struct FileFindings {
    /// The decimal mark that its numbers show.
    decimal: Option<Decimal>,
    /// One for each wanted column.
    columns: Vec<Finding>,
}

/// A survey of some columns of a table.
pub struct Survey<'a> {
    pub table: &'a TableFile,
    pub wanted: &'a [(usize, Want)],
    pub gaps: &'a Gaps,
}

impl Survey<'_> {
    /// Each column's kind, and each file's conventions.
    pub fn run(&self, run: &Run) -> Result<(Vec<Kind>, Vec<Converter>)> {
        let mut pooled: Vec<Sample> = self.wanted.iter().map(|_| Sample::default()).collect();
        let mut files = Vec::new();
        for file in 0..self.table.files.len() {
            let (samples, findings) = self.survey_file(file, run)?;
            for (pooled, sample) in pooled.iter_mut().zip(samples) {
                pooled.pool(sample, POOLED_VALUES / self.wanted.len());
            }
            files.push(findings);
        }
        let mut converters = self.converters(&files);
        let marks = common_marks(&converters);

        let mut kinds = Vec::new();
        for (at, sample) in pooled.iter().enumerate() {
            let kind = match self.judge(at, sample, marks) {
                Finding::Sure(kind) | Finding::Likely(kind) => kind,
                Finding::Codes(kind) => {
                    run.warn(&format!(
                        "column {} has zeros in front of its numbers, so they are read as categories; if they are \
                         quantities, name it with --numeric",
                        quoted(self.table.column_name(self.wanted[at].0))
                    ));
                    kind
                }
                // Each file may still be sure of its own form.
                Finding::EitherWay([form, _], ..)
                    if files.iter().any(|file| file.columns[at].date_form().is_some()) =>
                {
                    Kind::Dates(form.into())
                }
                Finding::EitherWay(_, line, problem) | Finding::Doubt(line, problem) => {
                    return Err(self.cell_error(line, at, &problem));
                }
            };
            if matches!(kind, Kind::Dates(_)) {
                for (file, converter) in converters.iter_mut().enumerate() {
                    converter.date_forms.extend(self.date_form(at, file, &files)?.map(|form| (at, form)));
                }
            }
            for converter in &mut converters {
                converter.calendars.push(self.calendar(at, sample, &kind, converter.date_forms.get(&at)));
            }
            kinds.push(kind);
        }
        Ok((kinds, converters))
    }

    /// How the dates of the wanted column `at` are read in a file, which may have its `own_form` of them.
    fn calendar(&self, at: usize, sample: &Sample, kind: &Kind, own_form: Option<&String>) -> Calendar {
        match (&self.wanted[at].1, kind) {
            (Want::Dates(.., calendar), _) => *calendar,
            (want, _) if *want != Want::Any && self.given(at) != Some(ColumnType::Date) => {
                Calendar::default()
            }
            (_, Kind::Dates(form)) => TextValues(&sample.counts()).calendar(own_form.unwrap_or(form)),
            _ => Calendar::OWN_CLOCK,
        }
    }

    /// The type that a flag gives the wanted column `at`.
    fn given(&self, at: usize) -> Option<ColumnType> {
        self.table.headings[self.wanted[at].0].given
    }

    /// The `--date-format`, if the wanted column `at` is in it.
    fn given_form(&self, at: usize, values: TextValues<'_>) -> Option<&str> {
        let format = self.table.reading.date_format.as_deref()?;
        let is_of_dates =
            self.given(at) == Some(ColumnType::Date) || matches!(self.wanted[at].1, Want::Dates(..));
        let heading = &self.table.headings[self.wanted[at].0];
        let follows = match heading.stored {
            Stored::Numbers => {
                is_of_dates && heading.storage == Storage::Plain && digits_in(format).is_some()
            }
            _ if is_of_dates => values.holds_dates_in(format, self.gaps),
            _ => self.given(at).is_none() && values.shows_dates_in(format, self.gaps),
        };
        follows.then_some(format)
    }

    /// Each file's conventions, but for the forms of its dates.
    fn converters(&self, files: &[FileFindings]) -> Vec<Converter> {
        let marks: Vec<Marks> =
            (0..files.len()).map(|file| self.marks(file, files[file].decimal, files)).collect();
        let some_have_points = marks.iter().any(|marks| marks.sure_mark() == Some(b'.'));
        let converter = |(file, marks): (usize, Marks)| Converter {
            gaps: self.gaps.clone(),
            name_gaps: self.name_gaps(file),
            marks,
            respells_commas: some_have_points && marks == Marks::Known(Decimal::Comma),
            date_forms: HashMap::new(),
            calendars: Vec::new(),
        };
        marks.into_iter().enumerate().map(converter).collect()
    }

    /// Samples one file, until its columns are settled or it ends.
    fn survey_file(&self, file: usize, run: &Run) -> Result<(Vec<Sample>, FileFindings)> {
        let first = (SAMPLED_CELLS / self.wanted.len().max(1)).clamp(20, SAMPLE);
        let sample = |at: usize| match self.table.position_in(file, self.wanted[at].0) {
            Some(_) => Sample::new(self.target(at, first)),
            None => Sample::default(),
        };
        let mut samples: Vec<_> = (0..self.wanted.len()).map(sample).collect();
        let open: Vec<_> = (0..samples.len()).filter(|&at| !samples[at].is_full()).collect();
        let supplies = open.iter().map(|&at| self.table.supply(file, self.wanted[at].0, true)).collect();
        let mut blocks = (!open.is_empty()).then(|| self.table.files[file].blocks(supplies, false));
        loop {
            while let Some(reading) = blocks.as_mut().filter(|_| !samples.iter().all(Sample::is_full)) {
                match reading.next_block()? {
                    Some(block) => self.sample(file, &block, &open, &mut samples, first, run)?,
                    None => blocks = None,
                }
            }
            let decimal = self.shown_decimal(file, &samples);
            let marks = self.marks(file, decimal, &[]);
            let columns: Vec<_> = (0..samples.len()).map(|at| self.judge(at, &samples[at], marks)).collect();
            let mut settled = true;
            for (sample, finding) in samples.iter_mut().zip(&columns).filter(|_| blocks.is_some()) {
                // Only many dates show the century of a year with two digits.
                let has_short_years = finding.date_form().is_some_and(|form| form.contains("%y"));
                if (has_short_years || !matches!(finding, Finding::Sure(_) | Finding::Codes(_)))
                    && (1..first * MAX_GROWTH).contains(&sample.size)
                {
                    (sample.target, settled) = (4 * sample.size, false);
                }
            }
            if settled {
                return Ok((samples, FileFindings { decimal, columns }));
            }
        }
    }

    fn cell_error(&self, line: Line, at: usize, problem: &str) -> Error {
        self.table.files[line.file].cell_error(
            line.number,
            self.table.column_name(self.wanted[at].0),
            problem,
        )
    }

    /// The words that mark a missing name in this file.
    fn name_gaps(&self, file: usize) -> Gaps {
        if self.table.files[file].is_typed() {
            Gaps::only(&self.table.reading.missing)
        } else {
            self.gaps.clone()
        }
    }

    /// The values to sample from a column at first.
    fn target(&self, at: usize, first: usize) -> usize {
        let (column, want) = &self.wanted[at];
        match (want, &self.table.headings[*column].stored) {
            (Want::Label | Want::Classes, _) => usize::MAX,
            (Want::Any, Stored::Text) => first,
            (Want::Any, Stored::Strings) if self.table.reading.date_format.is_some() => first,
            (
                Want::Numbers | Want::Amounts(_) | Want::Pixels | Want::Serials | Want::Dates(..),
                Stored::Text | Stored::Strings | Stored::Names,
            ) => 1,
            _ => 0,
        }
    }

    fn sample(
        &self,
        file: usize,
        block: &Block,
        open: &[usize],
        samples: &mut [Sample],
        least: usize,
        run: &Run,
    ) -> Result<()> {
        let name_gaps = self.name_gaps(file);
        for (cells, &at) in block.columns.iter().zip(open) {
            let (sample, Cells::Text(grid, column)) = (&mut samples[at], cells) else { continue };
            // Cells that have been read anyway cost little.
            if !sample.is_full() || sample.size < least {
                let cells = grid.column(*column).zip(&block.lines).filter(|(cell, _)| !cell.is_empty());
                cells.for_each(|(cell, &number)| sample.add(cell, Line { file, number }, &name_gaps));
            }
        }
        block.share_read.map_or_else(
            || run.check(),
            |share| run.report("surveying", self.table.percent_read(file, share), 100),
        )
    }

    /// The decimal mark that the numbers of this file show, unless its mark is settled anyway.
    fn shown_decimal(&self, file: usize, samples: &[Sample]) -> Option<Decimal> {
        if self.table.files[file].decimal.is_some() {
            return None;
        }
        let counts: Vec<_> = samples.iter().map(Sample::counts).collect();
        let columns: Vec<_> = counts.iter().map(|counts| TextValues(counts)).collect();
        TextValues::decimal_mark(&columns, self.gaps)
    }

    /// A file's decimal mark: its own, or the flag's, or the one that all the `others` with its separator show.
    fn marks(&self, file: usize, shown: Option<Decimal>, others: &[FileFindings]) -> Marks {
        let own = &self.table.files[file];
        let alike =
            others.iter().zip(&self.table.files).filter(|(_, other)| other.delimiter() == own.delimiter());
        let of_others = unanimous(alike.filter_map(|(findings, _)| findings.decimal));
        // Beside a file with another separator, `--decimal comma` is for that one: it must not turn a plain 1.234 into 1234.
        let is_plain = |file: &InputFile| matches!(file.delimiter(), None | Some(b','));
        let given = match self.table.reading.decimal {
            Some(Decimal::Comma) if is_plain(own) && !self.table.files.iter().all(is_plain) => None,
            given => given,
        };
        match own.decimal.or(shown).or(given).or(of_others) {
            Some(decimal) => Marks::Known(decimal),
            None if is_plain(own) => Marks::PlainCsv,
            None => Marks::Unknown,
        }
    }

    /// The form of a file's dates in the wanted column `at`, if it matters. Of two forms that would do, it is the one
    /// that other files are sure of.
    fn date_form(&self, at: usize, file: usize, files: &[FileFindings]) -> Result<Option<String>> {
        match &files[file].columns[at] {
            Finding::Sure(Kind::Dates(form)) | Finding::Likely(Kind::Dates(form)) => Ok(Some(form.clone())),
            Finding::EitherWay(forms, line, problem) => {
                let known = files.iter().filter_map(|other| other.columns[at].date_form());
                let form = unanimous(known.filter(|form| forms.contains(form)));
                form.map(|form| Some(form.into())).ok_or_else(|| self.cell_error(*line, at, problem))
            }
            _ => Ok(None),
        }
    }

    fn judge(&self, at: usize, sample: &Sample, marks: Marks) -> Finding {
        let ((column, want), counts) = (&self.wanted[at], sample.counts());
        let (Heading { stored, kind, .. }, values, case) =
            (&self.table.headings[*column], TextValues(&counts), self.table.reading.case);
        let categories =
            || Kind::Categories(Speller::new([].into(), case == Some(Case::Insensitive)).into(), *kind);
        let given_form = self.given_form(at, values);
        match (want, stored) {
            (Want::Text, _) => Finding::Sure(Kind::Text),
            (_, Stored::Lists) => Finding::Sure(Kind::Arrays),
            (Want::Ids | Want::Words, _) => Finding::Sure(Kind::Ids(Vec::new(), *kind)),
            (Want::Tasks(known), _) => Finding::Sure(Kind::Ids(known.clone(), *kind)),
            (Want::Categories(known), _) if known.is_empty() => Finding::Sure(categories()),
            (Want::Categories(known), _) => Finding::Sure(Kind::Categories(
                Speller::new(known.clone(), case != Some(Case::Sensitive)).into(),
                *kind,
            )),
            (Want::Classes, _) | (Want::Label, Stored::Names | Stored::Strings) => {
                self.classes(sample, &self.table.headings[*column])
            }
            (Want::Label, _) if values.holds_classes(marks, self.gaps) => {
                self.classes(sample, &self.table.headings[*column])
            }
            _ if given_form.is_some() => Finding::Sure(Kind::Dates(given_form.unwrap_or_default().into())),
            (Want::Any, Stored::Names | Stored::Strings) if case == Some(Case::Insensitive) => {
                Finding::Sure(categories())
            }
            (Want::Any, Stored::Names | Stored::Strings) => Finding::Sure(Kind::Ids(Vec::new(), *kind)),
            (Want::Any, _) if values.holds_codes() => Finding::Codes(categories()),
            (_, Stored::Numbers) => Finding::Sure(Kind::Numbers),
            (_, _) => match self.quantities(at, sample, values, marks) {
                Some(finding) => finding,
                None if *want != Want::Any || sample.size == 0 => Finding::Sure(Kind::Numbers),
                // One word alone may be a placeholder, with numbers further down, and a few odd dates may become many.
                None if sample.values.len() == 1 || values.quantities(self.gaps).is_some() => {
                    Finding::Likely(categories())
                }
                None => Finding::Sure(categories()),
            },
        }
    }

    /// Numbers, booleans, times or dates, if the wanted column `at` holds any of them.
    fn quantities(
        &self,
        at: usize,
        sample: &Sample,
        values: TextValues<'_>,
        marks: Marks,
    ) -> Option<Finding> {
        let want = &self.wanted[at].1;
        let dates = |format: &str| Kind::Dates(format.into());
        let in_fit = if let Want::Dates(_, format, _) = want { format.as_deref() } else { None };
        let in_fit = in_fit.filter(|format| values.shows_dates_in(format, self.gaps));
        let doubt = |position: usize, problem: &str| {
            let Value { text, line, .. } = &sample.values[position];
            (*line, format!("{} {problem}", quoted(text)))
        };
        let quantities = match want {
            Want::Any => values.feature_quantities(&Storage::Untyped, self.gaps),
            _ => values.quantities(self.gaps),
        };
        let Some(quantities) = quantities else { return in_fit.map(|format| Finding::Sure(dates(format))) };
        let takes_words =
            quantities == Quantities::Amounts && (*want == Want::Any || self.given(at).is_some());
        let unit =
            if let Want::Amounts(unit) = want { Ok(Some(unit.clone())) } else { values.unit(takes_words) };
        Some(match (quantities, in_fit) {
            (Quantities::Dates(DateForm::Sure(format)), _) => {
                let reads_all = |format: &&str| values.are_all_dates_in(format, self.gaps);
                Finding::Sure(dates(in_fit.filter(reads_all).unwrap_or(format)))
            }
            (_, Some(format)) => Finding::Likely(dates(format)),
            (Quantities::Numbers | Quantities::Amounts, _) => {
                let is_open = values.0.iter().any(|value| marks.read(&without_word(value.0)).is_err());
                match unit.map(|unit| unit.map_or(Kind::Numbers, Kind::Amounts)) {
                    Err((position, problem)) => Finding::Doubt(sample.values[position].line, problem),
                    Ok(kind) if is_open => Finding::Likely(kind),
                    Ok(kind) => Finding::Sure(kind),
                }
            }
            (Quantities::Times, _) => match values.check_times() {
                Err((position, problem)) => Finding::Doubt(sample.values[position].line, problem),
                Ok(()) => Finding::Sure(Kind::Times),
            },
            (Quantities::Booleans, _) => Finding::Sure(Kind::Booleans),
            (Quantities::Dates(DateForm::Likely(format)), _) => Finding::Likely(dates(format)),
            (Quantities::Dates(DateForm::Ambiguous(position, [first, second])), _) => {
                let (line, problem) = doubt(
                    position,
                    &format!(
                        "{}; say which with --date-format {first} or --date-format {second}",
                        doubt_between([first, second])
                    ),
                );
                Finding::EitherWay([first, second], line, problem)
            }
            (Quantities::Dates(DateForm::Unclear(position)), _) => {
                let (line, problem) = doubt(
                    position,
                    "looks like a date, but its form is not clear; give it, such as --date-format %d/%m/%y, or name the column \
                     with --categorical",
                );
                Finding::Doubt(line, problem)
            }
        })
    }

    fn classes(&self, sample: &Sample, heading: &Heading) -> Finding {
        let case = self.table.reading.case;
        let mut speller = Speller::new([].into(), case == Some(Case::Insensitive));
        let mut by_count: Vec<_> = sample.values.iter().collect();
        by_count.sort_by_key(|value| std::cmp::Reverse(value.count));
        // The commonest spelling is seen first, and so is kept.
        let spelled: Vec<_> = by_count.iter().map(|value| speller.spell(&value.text)).collect();
        let mut classes = spelled.clone();
        classes.sort();
        classes.dedup();
        if let Some(pair) = alike_but_for_case(&classes).filter(|_| case.is_none() && !self.table.is_typed())
        {
            let rarer = spelled.iter().rposition(|class| pair.contains(&class.as_str())).unwrap_or(0);
            let problem = format!(
                "the labels {} and {} differ only in letter case; use --case insensitive if they are one class, \
                 or --case sensitive if they are two",
                quoted(pair[0]),
                quoted(pair[1])
            );
            return Finding::Doubt(by_count[rarer].line, problem);
        }
        let stored = (heading.stored != Stored::Text).then_some(heading.kind);
        let kind = ValueKind::of_classes(&classes, stored, &self.table.reading.not_missing);
        Finding::Sure(Kind::Classes(Box::new(speller), kind))
    }
}

/// The value that all have, if there is any.
fn unanimous<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}

/// The marks by which to judge the values of all files together.
fn common_marks(converters: &[Converter]) -> Marks {
    let all = converters.iter().map(|converter| converter.marks);
    let known = all.clone().filter(|marks| matches!(marks, Marks::Known(_)));
    unanimous(known).or_else(|| unanimous(all)).unwrap_or(Marks::Unknown)
}
