//! A column of dates as features: a trend, and those of the season, the weekday, the hour and the day of the month that the rows go through.

use std::f64::consts::TAU;

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use crate::data::cell::{Calendar, Clock, MAX_DAYS, spell_days};
use crate::data::{Column, ColumnType, Storage, Table};
use crate::features::distribution::Distribution;
use crate::features::export::{gap_marks, is_within, or_zero, scaled};
use crate::features::gap_mark::{missing_share, write_mark};
use crate::features::moments::Moments;
use crate::features::notation::{converted_numbers, numbers_in};
use crate::features::{
    Cell, CellFeatures, Cells, Code, Converted, Exported, Fitting, GraphInput, Kind, LaterCells, Notation,
    NumberCode, Part, Preprocessor, Scale, Times,
};
use crate::layout::ColumnKind;
use crate::onnx::graph::{Graph, Value};
use crate::onnx::proto::{Attribute, Type};
use crate::random::Random;
use crate::{Result, ensure};

/// Past the dates of the fit, the trend levels off within this share of their span. A drift seldom keeps its pace.
const TREND_ALLOWANCE: f64 = 0.1;
/// A season needs all twelve months; the first days of January and December are 334 apart.
const SEASON_DAYS: f64 = 330.0;
/// Each weekday, and each hour, must have come twice to be told from the trend.
const WEEKDAY_DAYS: f64 = 13.0;
const HOUR_DAYS: f64 = 1.9;
const MONTH_DAYS: f64 = 59.0;
/// The day that starts the year 0 for [`day_from_march`].
const FIRST_MARCH: i64 = -719_468;

/// The features of a date, which is in days since 1970-01-01.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DateCode {
    /// The trend is `(days − centre) · factor` within the span, and levels off outside it.
    pub centre: f64,
    pub factor: f64,
    pub span: [f64; 2],
    /// A date outside these is a placeholder, such as 1900-01-01, and so a gap.
    pub bounds: [f64; 2],
    pub season: bool,
    pub weekday: bool,
    pub hour: bool,
    /// Whether it has the day of the month. Format 2 had not.
    #[serde(default)]
    pub month: bool,
    /// Those of the features of the cycles, which are subtracted.
    pub means: Vec<f32>,
    pub missing_share: Option<f32>,
    /// How the fit had its dates written, if they were text.
    pub notation: Option<Notation>,
    #[serde(default)]
    pub calendar: Calendar,
}

/// How far through its month a day is, from 0 to 1. A leap day counts as the day before, so that the last day of
/// any month is near 1.
fn month_turn(date: NaiveDate) -> f64 {
    let length = if date.month() == 2 { 28 } else { u32::from(date.num_days_in_month()) };
    (f64::from(date.day().min(length)) - 0.5) / f64::from(length)
}

/// The days since the last 1 March, from 0 to 365, by Howard Hinnant's `civil_from_days`. ONNX has no calendar.
fn day_from_march(graph: &Graph, days: Value) -> Value {
    let over = |value: Value, divisor: i64| graph.op("Div", &[value, graph.scalar(divisor)]);
    let plus = |first: Value, second: Value| graph.op("Add", &[first, second]);
    let minus = |first: Value, second: Value| graph.op("Sub", &[first, second]);
    let whole_days = graph.cast(minus(days, graph.scalar(FIRST_MARCH as f64)), Type::Integer);
    // The calendar repeats after 400 years. Any integer, even that of a NaN, gives a day of those.
    let day = graph.op("Mod", &[whole_days, graph.scalar(146_097i64)]);
    let leap_days = plus(minus(over(day, 1460), over(day, 36_524)), over(day, 146_096));
    let year = over(minus(day, leap_days), 365);
    let plain_days = graph.op("Mul", &[year, graph.scalar(365i64)]);
    minus(day, plus(plain_days, minus(over(year, 4), over(year, 100))))
}

impl DateCode {
    /// The days of the Gregorian year.
    const YEAR: f64 = 365.2425;
    /// The harmonic, amplitude and phase of each wave of a cycle. The second harmonic has half the variance of the first.
    const WAVES: [[f64; 3]; 4] = [[1.0, 1.0, 0.0], [1.0, 1.0, 0.25], [2.0, 0.7, 0.0], [2.0, 0.7, 0.25]];

    /// The month has only the first harmonic. Few labels depend on it, so its waves are small: they cost a linear model little,
    /// while trees read them at any size. `benchmarks/day_of_month.py` measures both.
    const MONTH_WAVES: usize = 2;
    const MONTH_AMPLITUDE: f64 = 0.1;

    /// From a sample's `values`, and the `exact` moments of all `rows`.
    fn of_values(values: &Distribution, exact: &Moments, rows: usize, clock: Clock) -> Self {
        let fence = [values.median - values.radius, values.median + values.radius];
        let is_clean = fence[0] <= exact.least && exact.most <= fence[1];
        let (centre, deviation) =
            if is_clean { (exact.mean, exact.variance().sqrt()) } else { values.moments(|days| days) };
        let span = if is_clean { [exact.least, exact.most] } else { values.range() };
        let (length, pairs) =
            (span[1] - span[0], || values.regular.windows(2).map(|pair| [pair[0].value, pair[1].value]));
        let days_apart = || pairs().map(|[a, b]| b.floor() - a.floor()).filter(|&step| step > 0.0);
        let wild = values.odd_share() * exact.count as f64;
        let mut code = Self {
            centre,
            factor: if deviation > 0.0 { deviation.recip() } else { 0.0 },
            span,
            bounds: if is_clean { NumberCode::UNBOUNDED } else { fence },
            season: length >= SEASON_DAYS
                && days_apart().any(|step| step < 0.5 * Self::YEAR)
                && values.distinct() >= 4,
            weekday: length >= WEEKDAY_DAYS && days_apart().filter(|&step| step < 7.0).count() >= 7,
            hour: length >= HOUR_DAYS && pairs().any(|[a, b]| ((b - a) - (b - a).round()).abs() > 0.05),
            month: length >= MONTH_DAYS && days_apart().filter(|&step| step < 15.0).count() >= 7,
            means: Vec::new(),
            missing_share: missing_share((rows - exact.count) as f64, wild, rows),
            notation: None,
            calendar: Calendar::around(span, clock),
        };
        let (mut sums, total) = (vec![0.0; code.cycles(0.0).count()], values.rows());
        for one in &values.regular {
            sums.iter_mut()
                .zip(code.cycles(one.value))
                .for_each(|(sum, feature)| *sum += one.rows * feature / total);
        }
        code.means = sums.into_iter().map(|mean| mean as f32).collect();
        code
    }

    /// The waves of a cycle, after so many `turns` of it.
    fn waves(turns: f64) -> impl Iterator<Item = f64> {
        Self::WAVES.iter().map(move |[harmonic, amplitude, phase]| {
            amplitude * (TAU * (harmonic * turns.rem_euclid(1.0) + phase)).sin()
        })
    }

    fn month_features(date: NaiveDate) -> impl Iterator<Item = f64> {
        Self::waves(month_turn(date)).take(Self::MONTH_WAVES).map(|wave| Self::MONTH_AMPLITUDE * wave)
    }

    /// The waves of the year, a flag for each weekday, and the waves of the day and of the month, as far as it has them.
    fn cycles(&self, days: f64) -> impl Iterator<Item = f64> {
        let waves = |is_used: bool, turns: f64| Self::waves(turns).take(if is_used { usize::MAX } else { 0 });
        let weekdays = (0..if self.weekday { 7 } else { 0 })
            .map(move |day| f64::from(days.floor().rem_euclid(7.0) == f64::from(day)));
        let date = || NaiveDate::from_epoch_days(days.floor() as i32).unwrap_or_default();
        let month = self.month.then(|| Self::month_features(date())).into_iter().flatten();
        waves(self.season, days / Self::YEAR).chain(weekdays).chain(waves(self.hour, days)).chain(month)
    }

    /// Whether it has a feature for each weekday, and none of the fit's dates was on that of these `days`.
    fn lacks_weekday(&self, days: f64) -> bool {
        let first = if self.season { Self::WAVES.len() } else { 0 };
        self.weekday && self.means[first + days.floor().rem_euclid(7.0) as usize] == 0.0
    }

    /// The days past its span that the trend can gain.
    fn allowance(&self) -> f64 {
        (TREND_ALLOWANCE * (self.span[1] - self.span[0])).max(1e-9)
    }

    /// How far these `days` lie outside its span: as its trend's feature would have them, and as a share of that span.
    pub fn distance_outside(&self, days: f64) -> [f64; 2] {
        let outside = (days - days.clamp(self.span[0], self.span[1])).abs();
        [outside * self.factor, outside / (self.span[1] - self.span[0]).max(1.0)]
    }

    /// Whether a date is past where the trend has levelled off.
    fn is_past_trend(&self, days: f64) -> bool {
        days < self.span[0] - self.allowance() || days > self.span[1] + self.allowance()
    }

    /// Whether a date is missing, or a placeholder.
    fn is_gap(&self, days: f64) -> bool {
        !(self.bounds[0]..=self.bounds[1]).contains(&days)
    }

    /// The waves of the month in a graph, from a table of a leap year.
    fn export_month(graph: &Graph, days: Value) -> Value {
        let dates = NaiveDate::from_ymd_opt(2023, 3, 1).unwrap_or_default().iter_days().take(366);
        let table: Vec<f32> = dates.flat_map(Self::month_features).map(|wave| wave as f32).collect();
        let table = graph.constant(&[366, Self::MONTH_WAVES], &table);
        graph.reshape_rows(graph.op("Gather", &[table, day_from_march(graph, days)]), &[Self::MONTH_WAVES])
    }

    /// Writes a date's features.
    fn write(&self, days: f64, features: &mut [f32]) {
        features.fill(0.0);
        if !self.is_gap(days) {
            let (within, allowance) = (days.clamp(self.span[0], self.span[1]), self.allowance());
            features[0] = ((within + allowance * ((days - within) / allowance).tanh() - self.centre)
                * self.factor) as f32;
            for ((feature, cycle), mean) in features[1..].iter_mut().zip(self.cycles(days)).zip(&self.means) {
                *feature = cycle as f32 - mean;
            }
        }
        write_mark(self.missing_share, self.is_gap(days), features);
    }
}

impl Kind for DateCode {
    fn fit(column: &Fitting<'_>) -> Result<Code> {
        let numbers = column.numbers(true)?;
        let values = Distribution::of(numbers.sampled, false);
        let are_plain = matches!(column.declared().storage, Storage::Plain | Storage::Sparse);
        ensure!(
            values.median.abs() < MAX_DAYS || !are_plain,
            Input,
            "column {} has numbers such as {}, which are no days since 1970; convert them to dates, or give their --date-format",
            column.name(),
            values.median
        );
        let clock = if column.declared().is_in_utc { Clock::Utc } else { Clock::Own };
        let code = Self::of_values(&values, &numbers.exact, column.rows(), clock);
        Ok(Self { notation: numbers.notation, ..code }.into())
    }

    fn column_type(&self) -> ColumnType {
        ColumnType::Date
    }

    fn in_words(&self) -> Vec<String> {
        let parts = [
            (true, "trend"),
            (self.season, "season"),
            (self.weekday, "weekday"),
            (self.hour, "hour"),
            (self.month, "day of the month"),
        ];
        let used: Vec<&str> = parts.iter().filter(|part| part.0).map(|part| part.1).collect();
        vec![used.join(", ")]
    }

    fn odd_values_in_words(&self) -> Option<String> {
        let [first, last] = self.bounds.map(|days| spell_days(days.floor()));
        (self.bounds != NumberCode::UNBOUNDED)
            .then(|| format!("dates outside {first} to {last} count as missing"))
    }

    fn width(&self) -> usize {
        1 + self.means.len() + usize::from(self.missing_share.is_some())
    }

    fn layout(&self) -> Vec<(usize, ColumnKind)> {
        vec![
            (1, ColumnKind::Number),
            (Self::WAVES.len() * usize::from(self.season), ColumnKind::Numbers),
            (7 * usize::from(self.weekday), ColumnKind::Category),
            (Self::WAVES.len() * usize::from(self.hour), ColumnKind::Numbers),
            (Self::MONTH_WAVES * usize::from(self.month), ColumnKind::Numbers),
            (usize::from(self.missing_share.is_some()), ColumnKind::Number),
        ]
    }

    fn missing_share(&self) -> Option<f32> {
        self.missing_share
    }

    fn notation(&self) -> Option<&Notation> {
        self.notation.as_ref()
    }

    fn calendar(&self) -> Option<Calendar> {
        Some(self.calendar)
    }

    fn convert(&self, table: &Table<'_>, column: usize) -> Result<Converted> {
        converted_numbers(table, column, self.calendar(), self.notation())
    }

    fn write_row(&self, cells: Cells<'_>, row: usize, features: &mut CellFeatures<'_>) -> Result<()> {
        self.write(cells.number(row)?, features.dense);
        Ok(())
    }

    /// Its days.
    fn as_side_data(&self, side: &Table<'_>, column: usize, _: bool) -> Result<Option<Vec<Column<'static>>>> {
        let mut all = numbers_in(side, column, self.calendar(), self.notation())?;
        all.iter_mut().filter(|days| self.is_gap(**days)).for_each(|days| *days = f64::NAN);
        Ok(Some(vec![all.into()]))
    }

    fn scale(&self) -> Scale<'_> {
        Scale::Time(Times { last: self.span[1], has_hours: self.hour })
    }

    fn cell(&self, cells: Cells<'_>, row: usize) -> Result<Cell> {
        Ok(match cells.number(row)? {
            days if days.is_nan() => Cell::Gap,
            days if self.is_gap(days) => Cell::Wild,
            days => Cell::Number(days),
        })
    }

    /// Within a few days of the `cell`, so that weekdays and hours vary.
    fn write_stand_in(&self, cell: Cell, random: &mut Random, features: &mut [f32]) {
        let days = cell.number().unwrap_or(f64::NAN) + 7.0 * (random.uniform() - 0.5);
        self.write(days.clamp(self.span[0], self.span[1]), features);
    }

    fn lacks_features_of(&self, renewed: &Code) -> bool {
        let Code::Date(renewed) = renewed else { return true };
        self.width() != renewed.width() || renewed.span.iter().any(|&end| self.is_past_trend(end))
    }

    fn news(&self, later: &LaterCells) -> Option<&'static str> {
        later.has_number(|days| self.is_past_trend(days) || self.lacks_weekday(days)).then_some(
            "whose trend, weekdays and seasons are known only as far as the training dates showed them",
        )
    }

    fn is_valid(&self) -> bool {
        self.span[0] <= self.span[1] && self.means.len() == self.cycles(0.0).count()
    }

    fn graph_input(&self) -> GraphInput {
        GraphInput::Numbers(1)
    }

    fn export(&self, graph: &Graph, days: Value) -> Exported {
        let is_kept = is_within(graph, days, self.bounds.map(|bound| graph.scalar(bound)));
        let within = graph
            .op("Min", &[graph.op("Max", &[days, graph.scalar(self.span[0])]), graph.scalar(self.span[1])]);
        let beyond = graph.op("Tanh", &[scaled(graph, days, within, graph.scalar(self.allowance().recip()))]);
        let gain = graph.op("Mul", &[beyond, graph.scalar((self.allowance() * self.factor) as f32)]);
        let mut parts =
            vec![graph.op(
                "Add",
                &[scaled(graph, within, graph.scalar(self.centre), graph.scalar(self.factor)), gain],
            )];

        // What is left of a whole number of periods, from 0 up to 1.
        let turn = |days: Value, period: f64| {
            let fraction = |values: Value| {
                graph.op_with("Mod", &[values, graph.scalar(1f64)], vec![Attribute::of_integer("fmod", 1)])
            };
            fraction(
                graph.op(
                    "Add",
                    &[fraction(graph.op("Div", &[days, graph.scalar(period)])), graph.scalar(1f64)],
                ),
            )
        };
        let waves = |period: f64| {
            let [harmonics, amplitudes, phases] =
                [0, 1, 2].map(|part| graph.vector(&Self::WAVES.map(|wave| wave[part] as f32)));
            let turns = graph.op(
                "Add",
                &[graph.op("Mul", &[graph.cast(turn(days, period), Type::Float), harmonics]), phases],
            );
            graph.op(
                "Mul",
                &[graph.op("Sin", &[graph.op("Mul", &[turns, graph.scalar(TAU as f32)])]), amplitudes],
            )
        };
        parts.extend(self.season.then(|| waves(Self::YEAR)));
        if self.weekday {
            // Noon is safe from rounding.
            let noon = graph.op("Add", &[graph.op("Sub", &[days, turn(days, 1.0)]), graph.scalar(0.5f64)]);
            let day = graph.cast(graph.op("Mul", &[turn(noon, 7.0), graph.scalar(7f64)]), Type::Integer);
            parts.push(graph.cast(graph.op("Equal", &[day, graph.indices(0..7)]), Type::Float));
        }
        parts.extend(self.hour.then(|| waves(1.0)));
        parts.extend(self.month.then(|| Self::export_month(graph, days)));
        let centred = graph
            .op("Sub", &[graph.across("Concat", &parts), graph.vector(&[&[0.0], &self.means[..]].concat())]);
        let mark = self.missing_share.map(|share| gap_marks(graph, is_kept, &[share]));
        let features: Vec<Value> = [or_zero(graph, is_kept, centred)].into_iter().chain(mark).collect();
        Exported { dense: Some(graph.across("Concat", &features)), sparse: None }
    }
}

impl Preprocessor {
    /// The mean of a column of dates, the form that they had if they were text, and how they are read.
    pub fn dates(&self, column: usize) -> Option<(f64, Option<&str>, Calendar)> {
        let Code::Date(code) = self.code(column) else { return None };
        Some((code.centre, code.notation().and_then(Notation::date_format), code.calendar))
    }

    /// Each column of dates, with its code.
    pub(crate) fn date_parts(&self) -> impl Iterator<Item = (Part<'_>, &DateCode)> {
        self.parts().into_iter().filter_map(|part| match &self.codes[part.column] {
            Code::Date(code) => Some((part, &**code)),
            _ => None,
        })
    }
}
