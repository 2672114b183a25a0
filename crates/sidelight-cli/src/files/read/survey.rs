//! Samples each wanted column, until the library can say what it holds.

use std::collections::HashMap;

use sidelight::unstable::cell::{Gaps, Marks, parse_boolean, quoted};
use sidelight::unstable::{DateForm, Quantities, TextValues, alike_but_for_case, whole_number};
use sidelight::{Result, Run, ValueKind, limits};

use super::block::{Block, Cells};
use super::columns::{Heading, Stored};
use super::convert::Kind;
use super::{TableFile, Want};
use crate::files::Case;
use crate::files::cell::{Speller, trimmed};

/// Values sampled from each column, unless the table is very wide. A column that is still in doubt
/// is sampled further, up to `MAX_GROWTH` times as far.
const SAMPLE: usize = 1000;
const SAMPLED_CELLS: usize = 300_000;
const MAX_GROWTH: usize = 256;

/// The distinct values of one column, in order of appearance, with the count and first line of each.
#[derive(Default)]
struct Sample {
    positions: HashMap<Box<[u8]>, Option<usize>>,
    values: Vec<Value>,
    size: usize,
    target: usize,
}

struct Value {
    text: String,
    count: usize,
    line: u64,
}

impl Sample {
    fn is_full(&self) -> bool {
        // Labels with more distinct values than this are numbers.
        self.size >= self.target || (self.target == usize::MAX && self.values.len() > 2 * limits::CLASSES)
    }

    fn add(&mut self, cell: &[u8], line: u64, gaps: &Gaps) {
        let position = self.positions.get(cell).copied().unwrap_or_else(|| {
            let text = trimmed(&String::from_utf8_lossy(cell)).to_owned();
            let position = (!gaps.among_names(&text)).then_some(self.values.len());
            self.values.extend(position.map(|_| Value { text, count: 0, line }));
            self.positions.insert(cell.into(), position);
            position
        });
        if let Some(position) = position {
            self.values[position].count += 1;
            self.size += 1;
        }
    }

    /// Its values, as the library judges them.
    fn counts(&self) -> Vec<(&str, usize)> {
        self.values.iter().map(|value| (value.text.as_str(), value.count)).collect()
    }

    fn doubt(&self, position: usize, problem: &str) -> Finding {
        let Value { text, line, .. } = &self.values[position];
        Finding::Doubt(*line, format!("{} {problem}", quoted(text)))
    }
}

/// What the survey makes of a column.
enum Finding {
    Sure(Kind),
    /// Categories that look like numbers, of which the user is told.
    Codes(Kind),
    /// More cells might tell otherwise.
    Likely(Kind),
    /// The line and the message, unless more cells settle it.
    Doubt(u64, String),
}

/// A survey of some columns of a file.
pub struct Survey<'a> {
    pub file: &'a TableFile,
    pub wanted: &'a [(usize, Want)],
    pub gaps: &'a Gaps,
    pub name_gaps: &'a Gaps,
}

impl Survey<'_> {
    /// Each column's kind, and the file's decimal mark.
    pub fn run(&self, run: &Run) -> Result<(Vec<Kind>, Marks)> {
        let first = (SAMPLED_CELLS / self.wanted.len().max(1)).clamp(20, SAMPLE);
        let mut samples: Vec<_> = (0..self.wanted.len())
            .map(|at| Sample { target: self.target(at, first), ..Sample::default() })
            .collect();
        let open: Vec<_> = (0..samples.len()).filter(|&at| !samples[at].is_full()).collect();
        let columns: Vec<_> = open.iter().map(|&at| (self.wanted[at].0, true)).collect();
        let mut blocks = (!open.is_empty()).then(|| self.file.blocks(&columns, false)).transpose()?;
        loop {
            while let Some(reading) = blocks.as_mut().filter(|_| !samples.iter().all(Sample::is_full)) {
                match reading.next_block()? {
                    Some(block) => self.sample(&block, &open, &mut samples, first, run)?,
                    None => blocks = None,
                }
            }
            let marks = self.marks(&samples);
            let findings: Vec<_> = (0..samples.len()).map(|at| self.judge(at, &samples[at], marks)).collect();
            let mut settled = true;
            for (sample, finding) in samples.iter_mut().zip(&findings).filter(|_| blocks.is_some()) {
                if matches!(finding, Finding::Likely(_) | Finding::Doubt(..))
                    && (1..first * MAX_GROWTH).contains(&sample.size)
                {
                    (sample.target, settled) = (4 * sample.size, false);
                }
            }
            if settled {
                let kinds =
                    findings.into_iter().zip(self.wanted).map(|(finding, (column, _))| match finding {
                        Finding::Sure(kind) | Finding::Likely(kind) => Ok(kind),
                        Finding::Codes(kind) => {
                            run.warn(&format!(
                            "column {} has zeros in front of its numbers, so they are read as categories; if \
                             they are quantities, name it with --numeric",
                            quoted(self.file.column_name(*column))
                        ));
                            Ok(kind)
                        }
                        Finding::Doubt(line, problem) => Err(self.file.cell_error(line, *column, problem)),
                    });
                return Ok((kinds.collect::<Result<_>>()?, marks));
            }
        }
    }

    /// The values to sample from a column at first.
    fn target(&self, at: usize, first: usize) -> usize {
        let (column, want) = &self.wanted[at];
        match (want, &self.file.headings[*column].stored) {
            (Want::Label | Want::Classes, _) => usize::MAX,
            (Want::Any, Stored::Text) => first,
            (Want::Any, Stored::Strings) if self.file.reading.date_format.is_some() => first,
            (
                Want::Numbers | Want::Serials | Want::Dates(..),
                Stored::Text | Stored::Strings | Stored::Names,
            ) => 1,
            _ => 0,
        }
    }

    fn sample(
        &self,
        block: &Block,
        open: &[usize],
        samples: &mut [Sample],
        least: usize,
        run: &Run,
    ) -> Result<()> {
        for (cells, &at) in block.columns.iter().zip(open) {
            let (sample, Cells::Text(grid, column)) = (&mut samples[at], cells) else { continue };
            // Cells that have been read anyway cost little.
            if !sample.is_full() || sample.size < least {
                let cells = grid.column(*column).zip(&block.lines).filter(|(cell, _)| !cell.is_empty());
                cells.for_each(|(cell, &line)| sample.add(cell, line, self.name_gaps));
            }
        }
        block
            .share_read
            .map_or_else(|| run.check(), |share| run.report("surveying", (share * 100.0) as usize, 100))
    }

    /// The decimal mark that was given, or that the numbers show.
    fn marks(&self, samples: &[Sample]) -> Marks {
        let counts: Vec<_> = samples.iter().map(Sample::counts).collect();
        let shown = || {
            TextValues::decimal_mark(
                &counts.iter().map(|counts| TextValues(counts)).collect::<Vec<_>>(),
                self.gaps,
            )
        };
        match self.file.reading.decimal.or_else(shown) {
            Some(decimal) => Marks::Known(decimal),
            None if self.file.points_by_default() => Marks::PlainCsv,
            None => Marks::Unknown,
        }
    }

    fn judge(&self, at: usize, sample: &Sample, marks: Marks) -> Finding {
        let ((column, want), counts) = (&self.wanted[at], sample.counts());
        let (Heading { stored, kind, can_be_copied, .. }, values, case) =
            (&self.file.headings[*column], TextValues(&counts), self.file.reading.case);
        let categories =
            || Kind::Categories(Speller::new([].into(), case == Some(Case::Insensitive)).into(), *kind);
        match (want, stored) {
            (Want::Text, _) => {
                Finding::Sure(Kind::Text(if *can_be_copied { *kind } else { ValueKind::Text }))
            }
            (Want::Ids | Want::Words, _) => Finding::Sure(Kind::Ids(Vec::new(), *kind)),
            (Want::Tasks(known), _) => Finding::Sure(Kind::Ids(known.clone(), *kind)),
            (Want::Categories(known), _) if known.is_empty() => Finding::Sure(categories()),
            (Want::Categories(known), _) => Finding::Sure(Kind::Categories(
                Speller::new(known.clone(), case != Some(Case::Sensitive)).into(),
                *kind,
            )),
            (Want::Classes, _) | (Want::Label, Stored::Names | Stored::Strings) => {
                self.classes(sample, *kind)
            }
            (Want::Label, _) if values.holds_classes(marks, self.gaps) => self.classes(sample, *kind),
            (Want::Any, Stored::Strings)
                if self
                    .file
                    .reading
                    .date_format
                    .iter()
                    .any(|format| values.holds_dates_in(format, self.gaps)) =>
            {
                Finding::Sure(Kind::Dates(self.file.reading.date_format.clone().unwrap_or_default()))
            }
            (Want::Any, Stored::Names | Stored::Strings) if case == Some(Case::Insensitive) => {
                Finding::Sure(categories())
            }
            (Want::Any, Stored::Names | Stored::Strings) => Finding::Sure(Kind::Ids(Vec::new(), *kind)),
            (Want::Any, _) if values.holds_codes() => Finding::Codes(categories()),
            (_, Stored::Numbers) => Finding::Sure(Kind::Numbers),
            (_, _) => match self.quantities(sample, values, marks, want) {
                Some(finding) => finding,
                None if *want != Want::Any || sample.size == 0 => Finding::Sure(Kind::Numbers),
                // One word alone may be a placeholder, with numbers further down.
                None if sample.values.len() == 1 => Finding::Likely(categories()),
                None => Finding::Sure(categories()),
            },
        }
    }

    /// Numbers, booleans or dates, if the column holds any of them.
    fn quantities(
        &self,
        sample: &Sample,
        values: TextValues<'_>,
        marks: Marks,
        want: &Want,
    ) -> Option<Finding> {
        let dates = |format: &str| Kind::Dates(format.into());
        if let Some(format) =
            self.file.reading.date_format.as_deref().filter(|format| values.holds_dates_in(format, self.gaps))
        {
            return Some(Finding::Sure(dates(format)));
        }
        let in_fit = if let Want::Dates(_, format) = want { format.as_deref() } else { None };
        let in_fit = in_fit.filter(|format| values.holds_dates_in(format, self.gaps));
        Some(match (values.quantities(self.gaps)?, in_fit) {
            (Quantities::Dates(DateForm::Sure(format)), _) => Finding::Sure(dates(format)),
            (_, Some(format)) => Finding::Likely(dates(format)),
            (Quantities::Numbers, _) => match values.other_unit() {
                Some((position, problem)) => Finding::Doubt(sample.values[position].line, problem),
                None if values.0.iter().any(|value| marks.read(value.0).is_err()) => Finding::Likely(Kind::Numbers),
                None => Finding::Sure(Kind::Numbers),
            },
            (Quantities::Booleans, _) => Finding::Sure(Kind::Booleans),
            (Quantities::Dates(DateForm::Likely(format)), _) => Finding::Likely(dates(format)),
            (Quantities::Dates(DateForm::Ambiguous(position, [first, second])), _) => sample.doubt(
                position,
                &format!("may have the day or the month first; say which with --date-format {first} or --date-format {second}"),
            ),
            (Quantities::Dates(DateForm::Unclear(position)), _) => sample.doubt(
                position,
                "looks like a date, but its form is not clear; give it, such as --date-format %d/%m/%y, or name the column \
                 with --categorical",
            ),
        })
    }

    /// `stored` is the type that the file gives them, if it has types.
    fn classes(&self, sample: &Sample, stored: ValueKind) -> Finding {
        let case = self.file.reading.case;
        let mut speller = Speller::new([].into(), case == Some(Case::Insensitive));
        let mut by_count: Vec<_> = sample.values.iter().collect();
        by_count.sort_by_key(|value| std::cmp::Reverse(value.count));
        // The commonest spelling is seen first, and so is kept.
        let spelled: Vec<_> = by_count.iter().map(|value| speller.spell(&value.text)).collect();
        let mut classes = spelled.clone();
        classes.sort();
        classes.dedup();
        if let Some(pair) = alike_but_for_case(&classes).filter(|_| case.is_none() && !self.file.is_typed()) {
            let rarer = spelled.iter().rposition(|class| pair.contains(&class.as_str())).unwrap_or(0);
            let problem = format!(
                "the labels {} and {} differ only in letter case; use --case insensitive if they are one class, \
                 or --case sensitive if they are two",
                quoted(pair[0]),
                quoted(pair[1])
            );
            return Finding::Doubt(by_count[rarer].line, problem);
        }
        let kind = match &classes[..] {
            // The library takes a class -1 on trust only if it is text.
            _ if self.file.reading.not_missing.iter().any(|word| word == "-1") => ValueKind::Text,
            _ if self.file.is_typed() => stored,
            _ if classes.iter().all(|class| whole_number(class).is_some()) => ValueKind::Integer,
            [_, _] if classes.iter().all(|class| parse_boolean(class).is_some()) => ValueKind::Boolean,
            _ => ValueKind::Text,
        };
        Finding::Sure(Kind::Classes(Box::new(speller), kind))
    }
}
