//! One target's labels, from all that people have said of the table's rows.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use sidelight::unstable::cell::quoted;
use sidelight::unstable::{Agreement, MISSING, alike_but_for_case};
use sidelight::{Categories, Error, Labels, Result, Run, ValueKind};
use sidelight_report::text::{count, counted};

use super::votes::standing;
use super::{Answer, ChosenBy, ClassRules, Vote};
use crate::files::{Reading, Want};

/// The rows of a table that have a label.
pub struct Answers {
    /// All that was said, in its order, with one spelling for each class.
    votes: Vec<Vote>,
    /// The positions among those of the labels that count. They are by row, and a row's commonest class comes first.
    counted: Vec<usize>,
    /// One for each that counts. All the numbers of a row are their mean.
    labels: Labels,
    agreement: Option<Agreement>,
}

impl Answers {
    /// Of these `votes`, whose classes must meet the `rules`.
    pub fn of_votes(
        mut votes: Vec<Vote>,
        want: &Want,
        rules: &mut ClassRules,
        reading: &Reading,
        run: &Run,
    ) -> Result<Self> {
        spell_classes(&mut votes, rules)?;
        let mut counted = standing(&votes, run);
        counted.retain(|&position| votes[position].answer.label.is_some());
        for own in counted.chunk_by_mut(|&a, &b| votes[a].row == votes[b].row).filter(|own| own.len() > 1) {
            let all = own.to_vec();
            own.sort_by_cached_key(|&position| {
                let alike =
                    all.iter().filter(|&&other| votes[other].answer.label == votes[position].answer.label);
                // Of classes that tie, the latest wins.
                Reverse((alike.clone().count(), alike.max().copied(), position))
            });
        }
        let answers: Vec<&Answer> = counted.iter().map(|&position| &votes[position].answer).collect();
        let rows: Vec<usize> = counted.iter().map(|&position| votes[position].row).collect();
        let mut labels = typed(&answers, want, rules, reading)?;
        let agreement = Agreement::of(&labels, &rows);
        if let Labels::Numbers(numbers) = &mut labels {
            average_by_row(numbers, &rows);
        }
        Ok(Self { votes, counted, labels, agreement })
    }

    pub fn votes(&self) -> &[Vote] {
        &self.votes
    }

    /// The places among its labels of those of this `row`.
    fn places_of(&self, row: usize) -> Range<usize> {
        let before = |row: usize| self.counted.partition_point(|&position| self.votes[position].row < row);
        before(row)..before(row + 1)
    }

    /// The label that most people gave to each of these `rows` of the table.
    pub fn of(&self, rows: Range<usize>) -> Result<Labels> {
        let mut places = vec![None; rows.len()];
        for place in (self.places_of(rows.start).start..self.places_of(rows.end).start).rev() {
            places[self.votes[self.counted[place]].row - rows.start] = Some(place);
        }
        self.at(places.into_iter())
    }

    /// For each of these rows, the label that is this share of the way through all its labels.
    pub fn at_quantiles(&self, rows: impl Iterator<Item = (usize, f64)>) -> Result<Labels> {
        self.at(rows.map(|(row, quantile)| {
            let mut places = self.places_of(row);
            places.nth((quantile * places.len() as f64) as usize)
        }))
    }

    fn at(&self, places: impl Iterator<Item = Option<usize>>) -> Result<Labels> {
        Ok(match &self.labels {
            Labels::Numbers(numbers) => {
                Labels::Numbers(places.map(|place| place.map_or(f64::NAN, |place| numbers[place])).collect())
            }
            Labels::Classes(classes) => {
                let codes =
                    places.map(|place| place.map_or(MISSING, |place| classes.codes()[place])).collect();
                Labels::Classes(Categories::from_codes(classes.levels().to_vec(), codes, classes.kind())?)
            }
            _ => unreachable!("labels are classes or numbers"),
        })
    }

    /// Each quantile at which a row's labels pass from one class to another, with that row.
    pub fn disputes(&self) -> Vec<(usize, f64)> {
        let Labels::Classes(classes) = &self.labels else { return Vec::new() };
        let dispute = |place: usize| {
            let row = self.votes[self.counted[place]].row;
            let own = self.places_of(row);
            (place > own.start).then(|| (row, (place - own.start) as f64 / own.len() as f64))
        };
        let changes = (1..classes.len()).filter(|&place| classes.get(place) != classes.get(place - 1));
        changes.filter_map(dispute).collect()
    }

    /// Whether the labels are classes.
    pub fn are_classes(&self) -> bool {
        matches!(self.labels, Labels::Classes(_))
    }

    /// The answer that gave this `row` its label, if it has one.
    pub fn answer_for(&self, row: usize) -> Option<&Answer> {
        self.places_of(row).next().map(|place| &self.votes[self.counted[place]].answer)
    }

    /// The rows of which someone could not tell, and which have no label.
    pub fn undecided(&self) -> Vec<usize> {
        let rows = self.votes.iter().map(|vote| vote.row).filter(|&row| self.places_of(row).is_empty());
        rows.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// How many labelled rows were chosen on their merit.
    pub fn chosen(&self) -> usize {
        let chosen = self.votes.iter().filter(|vote| vote.chosen_by == Some(ChosenBy::Merit));
        let rows = chosen.map(|vote| vote.row).filter(|&row| !self.places_of(row).is_empty());
        rows.collect::<BTreeSet<_>>().len()
    }

    /// How well people agree, if some rows have labels from several.
    pub fn agreement_in_words(&self) -> Option<String> {
        let Agreement { rows, disputed, alpha } = self.agreement?;
        let mut words = format!(
            "Several people labelled {}, and agree on {}",
            counted(rows, "row"),
            count(rows - disputed)
        );
        if let Some(alpha) = alpha {
            words += &format!(" (Krippendorff's alpha {alpha:.2})");
        }
        if disputed > 0 {
            words += match self.are_classes() {
                true => ". A disputed row counts for each class by its share of the answers",
                false => ". A disputed row has the mean of its answers",
            };
        }
        Some(words)
    }
}

/// Gives each class one spelling, and refuses a label that is no class.
fn spell_classes(votes: &mut [Vote], rules: &mut ClassRules) -> Result<()> {
    let words = votes.iter().map(|vote| vote.answer.label.as_ref().filter(|_| !vote.answer.is_number));
    let classes =
        rules.admit_all(&Categories::from_text(words), |position| votes[position].answer.place.clone())?;
    for (position, vote) in votes.iter_mut().enumerate() {
        if let Some(class) = classes.get(position) {
            vote.answer.label = Some(class.into());
        }
    }
    Ok(())
}

/// The labels, as if they were one column.
fn typed(answers: &[&Answer], want: &Want, rules: &ClassRules, reading: &Reading) -> Result<Labels> {
    let values = Categories::from_text(answers.iter().map(|answer| answer.label.as_ref()));
    let levels = values.levels().to_vec();
    let text = |place: usize| values.get(place).unwrap_or_default();
    let word = (0..answers.len()).find(|&place| text(place).parse::<f64>().is_err());
    if let Some((word, number)) = word.zip(answers.iter().find(|answer| answer.is_number)) {
        return Err(Error::Input(format!(
            "{}: {} is not a number, as the label in {} is; correct it, or if the labels are classes, add --classification",
            answers[word].place,
            quoted(text(word)),
            number.place
        )));
    }
    if let Some([first, second]) =
        alike_but_for_case(&levels).filter(|_| reading.case.is_none() && !rules.is_closed())
    {
        let place = (0..answers.len()).find(|&place| text(place) == second).unwrap_or(0);
        return Err(Error::Input(format!(
            "{}: the labels {} and {} differ only in letter case; use --case insensitive if they are one class, or --case \
             sensitive if they are two",
            answers[place].place,
            quoted(first),
            quoted(second)
        )));
    }
    let classes = if rules.is_closed() { rules.classes() } else { &levels };
    let kind = ValueKind::of_classes(classes, None, &reading.not_missing);
    let classes = Categories::from_codes(levels, values.codes().to_vec(), kind)?;
    Ok(match want {
        Want::Label => Labels::inferred(classes),
        Want::Numbers => {
            Labels::Numbers((0..answers.len()).map(|place| text(place).parse().unwrap_or(f64::NAN)).collect())
        }
        _ => Labels::Classes(classes),
    })
}

/// Gives each of the `numbers` the mean of those with the same one of the `rows`, which are ascending.
fn average_by_row(numbers: &mut [f64], rows: &[usize]) {
    let mut start = 0;
    for same in rows.chunk_by(|a, b| a == b) {
        let own = &mut numbers[start..start + same.len()];
        let mean = own.iter().sum::<f64>() / own.len() as f64;
        own.fill(mean);
        start += same.len();
    }
}
