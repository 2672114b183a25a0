//! Decides what each wanted column holds, from as many of its cells as that takes.

use std::collections::HashMap;

use sidelight::{Result, Run, ValueKind, limits};

use super::block::{Block, Cells};
use super::columns::Stored;
use super::convert::Kind;
use super::{TableFile, Want};
use crate::files::cell::{self, Gaps, Marks, Speller, quoted};
use crate::files::{Case, Decimal};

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
            let text = cell::trimmed(&String::from_utf8_lossy(cell)).to_owned();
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

    /// The cells whose text passes `test`.
    fn count(&self, test: impl Fn(&str) -> bool) -> usize {
        self.values.iter().filter(|value| test(&value.text)).map(|value| value.count).sum()
    }

    /// Whether the column is meant to hold what passes `test`, so that any other text is a stray: if
    /// that is half of its cells, or most of its distinct values.
    fn is_mostly(&self, gaps: &Gaps, test: impl Fn(&str) -> bool) -> bool {
        let (mut cells, mut distinct) = ([0; 2], [0; 2]);
        for value in self.values.iter().filter(|value| !gaps.among_numbers(&value.text)) {
            let passes = usize::from(test(&value.text));
            cells[passes] += value.count;
            distinct[passes] += 1;
        }
        cells[1] > 0 && (cells[1] >= cells[0] || distinct[1] > distinct[0])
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
            (Want::Numbers | Want::Dates(_), Stored::Text | Stored::Names) => 1,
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
                cells.for_each(|(cell, &line)| sample.add(cell, line, self.gaps));
            }
        }
        block
            .share_read
            .map_or_else(|| run.check(), |share| run.report("surveying", (share * 100.0) as usize, 100))
    }

    /// The mark with which more of the numbers can be read.
    fn marks(&self, samples: &[Sample]) -> Marks {
        let numeric: Vec<_> =
            samples.iter().filter(|sample| sample.is_mostly(self.gaps, is_number)).collect();
        let readable = |decimal| -> usize {
            numeric
                .iter()
                .map(|sample| sample.count(|text| cell::parse_number(text, decimal).is_some()))
                .sum()
        };
        let marked = |sample: &&Sample| sample.values.iter().any(|value| value.text.contains(['.', ',']));
        let balance = || readable(Decimal::Point).cmp(&readable(Decimal::Comma));
        match self.file.reading.decimal.ok_or_else(|| numeric.iter().any(marked).then(balance)) {
            Ok(given) => Marks::Known(given),
            Err(Some(std::cmp::Ordering::Greater)) => Marks::Known(Decimal::Point),
            Err(Some(std::cmp::Ordering::Less)) => Marks::Known(Decimal::Comma),
            _ if self.file.points_by_default() => Marks::PlainCsv,
            _ => Marks::Unknown,
        }
    }

    fn judge(&self, at: usize, sample: &Sample, marks: Marks) -> Finding {
        let (column, want) = &self.wanted[at];
        let fold_case = self.file.reading.case == Some(Case::Insensitive);
        let categories =
            |known: &[String], fold_case| Kind::Categories(Box::new(Speller::new(known, fold_case)));
        match (want, &self.file.headings[*column].stored) {
            (Want::Text, _) => Finding::Sure(Kind::Text),
            (Want::Ids, _) => Finding::Sure(Kind::Ids),
            (Want::Categories(known), _) if known.is_empty() => Finding::Sure(categories(known, fold_case)),
            (Want::Categories(known), _) => {
                Finding::Sure(categories(known, self.file.reading.case != Some(Case::Sensitive)))
            }
            (Want::Classes, _) | (Want::Label, Stored::Names) => self.classes(sample),
            (Want::Label, _) if self.holds_classes(sample, marks) => self.classes(sample),
            (Want::Any, Stored::Names) => Finding::Sure(categories(&[], fold_case)),
            (Want::Any, _) if self.holds_codes(sample) => Finding::Codes(categories(&[], fold_case)),
            (_, Stored::Numbers) => Finding::Sure(Kind::Numbers),
            (_, _) => match self.quantities(sample, marks) {
                Some(finding) => finding,
                None if *want != Want::Any || sample.size == 0 => Finding::Sure(Kind::Numbers),
                // One word alone may be a placeholder, with numbers further down.
                None if sample.values.len() == 1 => Finding::Likely(categories(&[], fold_case)),
                None => Finding::Sure(categories(&[], fold_case)),
            },
        }
    }

    /// Digits with zeros in front, often or to fill one width: ids or postcodes.
    fn holds_codes(&self, sample: &Sample) -> bool {
        let padded = sample.count(cell::has_leading_zero);
        padded > 0
            && sample.count(|text| text.contains(['.', ','])) == 0
            && (5 * padded >= sample.size
                || sample.count(|text| text.len() != sample.values[0].text.len()) == 0)
    }

    /// Numbers, booleans or dates, if the column holds any of them.
    fn quantities(&self, sample: &Sample, marks: Marks) -> Option<Finding> {
        let mostly = |test: &dyn Fn(&str) -> bool| sample.is_mostly(self.gaps, test);
        let given = self.file.reading.date_format.as_deref();
        if let Some(format) = given.filter(|format| mostly(&|text| cell::parse_date(text, format).is_some()))
        {
            return Some(Finding::Sure(Kind::Dates(format.into())));
        }
        if mostly(&|text| is_number(text) || cell::is_decorated_number(text)) {
            let in_doubt = sample.values.iter().any(|value| marks.read(&value.text).is_err());
            return Some(if in_doubt {
                Finding::Likely(Kind::Numbers)
            } else {
                Finding::Sure(Kind::Numbers)
            });
        }
        if mostly(&|text| cell::parse_boolean(text).is_some()) {
            return Some(Finding::Sure(Kind::Booleans));
        }
        let is_date = |text: &str| {
            cell::looks_like_date(text)
                || cell::date_formats().any(|format| cell::parse_date(text, format).is_some())
        };
        mostly(&is_date).then(|| dates(sample))
    }

    /// Whether labels are classes rather than quantities. Whole numbers are classes if they are few and
    /// recur, or if they number the classes: with no large gaps, and each about as common as any other.
    fn holds_classes(&self, sample: &Sample, marks: Marks) -> bool {
        if !sample.is_mostly(self.gaps, |text| is_number(text) || cell::is_decorated_number(text))
            || self.holds_codes(sample)
        {
            return true;
        }
        let mut counts = HashMap::<i64, usize>::new();
        for value in sample.values.iter().filter(|value| !self.gaps.among_numbers(&value.text)) {
            match marks.read(&value.text) {
                Ok(Some(number)) if number.fract() == 0.0 => {
                    *counts.entry(number as i64).or_default() += value.count
                }
                _ => return false,
            }
        }
        let (least, most) = (counts.keys().min().unwrap_or(&0), counts.keys().max().unwrap_or(&0));
        let (distinct, span) = (counts.len(), most.abs_diff(*least) as f64 + 1.0);
        let even = counts.values().max() <= counts.values().min().map(|rarest| 4 * rarest).as_ref();
        let dense = distinct as f64 >= 0.7 * span;
        distinct <= 2
            || (distinct <= 20 && (dense || sample.size >= 4 * distinct))
            || (dense && even && (0..=1).contains(least) && distinct <= limits::CLASSES)
    }

    fn classes(&self, sample: &Sample) -> Finding {
        let case = self.file.reading.case;
        let mut speller = Speller::new(&[], case == Some(Case::Insensitive));
        let mut by_count: Vec<_> = sample.values.iter().collect();
        by_count.sort_by_key(|value| std::cmp::Reverse(value.count));
        // The commonest spelling is seen first, and so is kept.
        let spelled: Vec<_> = by_count.iter().map(|value| speller.spell(&value.text)).collect();
        let mut classes = spelled.clone();
        classes.sort();
        classes.dedup();
        if let Some(pair) = cell::alike_but_for_case(&classes).filter(|_| case.is_none()) {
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
            _ if classes.iter().all(|class| cell::whole_number(class).is_some()) => ValueKind::Integer,
            [no, yes] if no == "false" && yes == "true" => ValueKind::Boolean,
            _ => ValueKind::Text,
        };
        Finding::Sure(Kind::Classes(Box::new(speller), kind))
    }
}

fn is_number(text: &str) -> bool {
    cell::parse_plain(text.as_bytes(), Some(b'.')).is_some() || Marks::Unknown.read(text) != Ok(None)
}

/// The one form that reads most of a column's dates.
fn dates(sample: &Sample) -> Finding {
    let readable = |format| sample.count(|text| cell::parse_date(text, format).is_some());
    let mut formats: Vec<_> = cell::date_formats().map(|format| (readable(format), format)).collect();
    formats.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
    let ((count, best), (rival_count, rival)) = (formats[0], formats[1]);
    let doubt = |value: &Value, problem: String| {
        Finding::Doubt(value.line, format!("{} {problem}", quoted(&value.text)))
    };
    if count == 0 {
        let value = sample.values.iter().find(|value| cell::looks_like_date(&value.text));
        let problem = "looks like a date, but its form is not clear; give it, such as --date-format %d/%m/%y, or \
                       name the column with --categorical";
        return doubt(value.unwrap_or(&sample.values[0]), problem.into());
    }
    let differs =
        |value: &&Value| cell::parse_date(&value.text, best) != cell::parse_date(&value.text, rival);
    match sample.values.iter().find(differs) {
        _ if rival_count < count => Finding::Sure(Kind::Dates(best.into())),
        Some(value) => doubt(
            value,
            format!(
                "may have the day or the month first; say which with --date-format {best} or --date-format {rival}"
            ),
        ),
        None => Finding::Likely(Kind::Dates(best.into())),
    }
}
