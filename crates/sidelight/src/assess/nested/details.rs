//! What lies behind a verdict: the label curve, the columns that carry the gain, and the representation.

use std::borrow::Cow;

use super::blend::{Blended, validate};
use crate::assess::judge::Judge;
use crate::assess::{ColumnGain, CurvePoint, ProjectedRow, Worth};
use crate::data::{Target, TargetCoding, folds};
use crate::linear::{argmax, blocks, principal_components};
use crate::matrix::Matrix;
use crate::model::SideModel;
use crate::search::{Member, Options, PooledInputs, Uses};
use crate::side::{Problem, pick};
use crate::{Result, Run};

/// Side columns are tried in at most this many runs.
const COLUMN_RUNS: usize = 10;
const PROJECTED_ROWS: usize = 1500;

/// Both arms' scores from an eighth, a quarter, half and all of each fold's training labels.
/// Each arm keeps the blend that it has with all of them.
pub fn curve(
    model: &Blended<'_, '_>,
    plain: &Blended<'_, '_>,
    inputs: &PooledInputs<'_>,
    judge: &Judge,
    run: &Run,
) -> Result<Vec<CurvePoint>> {
    let thinned = |fold: usize, eighths: usize| {
        let target = inputs.labels_beside(fold);
        let parts = folds(&target, None, None, 8, &mut run.random("curve").fork(fold as u64));
        target.hiding(&parts[eighths.min(parts.len())..].concat())
    };
    let mut points = Vec::new();
    for eighths in [1, 2, 4, 8] {
        let targets: Vec<Target> = (0..inputs.split.folds.len()).map(|fold| thinned(fold, eighths)).collect();
        let labels = targets.iter().map(|target| target.labelled().len()).sum::<usize>() / targets.len();
        if labels < inputs.rows.target.outputs().max(4) && eighths < 8 {
            continue;
        }
        // A member may be unable to learn from so few labels; the curve then starts later.
        let score = |arm: &Blended<'_, '_>| -> Result<Option<f64>> {
            let scores = if eighths == 8 { Some(arm.scores()) } else { arm.scores_from(&targets, run)? };
            Ok(scores.map(|scores| judge.familiar_score(&scores)))
        };
        if let (Some(model), Some(plain)) = (score(model)?, score(plain)?) {
            points.push(CurvePoint { labels, plain, model });
        }
        run.report("drawing the learning curve", eighths, 8)?;
    }
    Ok(points)
}

/// The `arm`'s scores from a random half of each fold's training labels, which show how fast it is still gaining from more.
pub fn scores_with_half(
    arm: &Blended<'_, '_>,
    inputs: &PooledInputs<'_>,
    run: &Run,
) -> Result<Option<Matrix>> {
    let mut targets: Vec<Target> = Vec::new();
    for (place, fold) in inputs.split.folds.iter().enumerate() {
        let target = inputs.rows.target.hiding(&fold.withheld);
        let labelled = target.labelled();
        let hidden = pick(&labelled, labelled.len() / 2, &mut run.random("half").fork(place as u64));
        targets.push(target.hiding(&hidden));
    }
    arm.scores_from(&targets, run)
}

/// Where the model's curve last rises through the plain model's score with all labels.
pub fn worth(curve: &[CurvePoint]) -> Option<Worth> {
    let last = curve.last()?;
    let (labels_with, or_fewer) = match curve.iter().rposition(|point| point.model < last.plain) {
        None => (curve[0].labels, true),
        Some(below) => {
            let low = &curve[below];
            let high = curve.get(below + 1)?;
            let along = (last.plain - low.model) / (high.model - low.model);
            let labels = low.labels as f64 * (high.labels as f64 / low.labels as f64).powf(along);
            (labels.ceil() as usize, false)
        }
    };
    (labels_with < last.labels).then_some(Worth { labels_with, labels_without: last.labels, or_fewer })
}

/// Refits the model's two weightiest side candidates on each run of side columns alone, and blends them
/// with the plain candidates.
pub fn columns(
    model: &Blended<'_, '_>,
    plain: &Blended<'_, '_>,
    inputs: &PooledInputs<'_>,
    options: &Options,
    judge: &Judge,
    run: &Run,
) -> Result<Vec<ColumnGain>> {
    let Some(side) = inputs.rows.whole.side.as_deref().filter(|side| side.own_columns() > 1) else {
        return Ok(Vec::new());
    };
    let member = |position: usize| &model.members[position].member;
    // A pattern that names its columns cannot do without them, and a convolution costs too much to repeat.
    let repeatable = |member: &Member| {
        member.uses() == Uses::SideData
            && member.pattern.iter().all(|pattern| pattern.columns.is_empty())
            && !matches!(member.encoder.name(), "conv" | "external")
    };
    let mut carriers: Vec<usize> =
        (0..model.members.len()).filter(|&position| repeatable(member(position))).collect();
    carriers.sort_by(|&a, &b| model.share(b).total_cmp(&model.share(a)));
    let carriers: Vec<Member> =
        carriers.into_iter().take(2).map(|position| member(position).clone()).collect();
    if carriers.is_empty() {
        return Ok(Vec::new());
    }
    let runs = blocks(side.own_columns(), side.own_columns().div_ceil(COLUMN_RUNS));
    let count = runs.len();
    let mut gains = Vec::new();
    let quiet = run.part("columns", 0);
    for (done, columns) in runs.enumerate() {
        run.report("trying each side column", done, count)?;
        let columns: Vec<usize> = columns.collect();

        let narrowed = Problem {
            side: Some(Cow::Owned(side.take_columns(&side.with_features_of(columns.clone())))),
            ..inputs.rows.whole.view()
        };
        let own_inputs = inputs.of_other(&narrowed);
        // Columns on which every candidate fails, such as constant ones, carry nothing.
        let outcomes =
            validate(&carriers, &own_inputs, options, |_| false, false, &quiet).unwrap_or_default();
        run.check()?;
        let members = plain.members.iter().copied().chain(outcomes.iter().flatten()).collect();
        let (gain, interval) =
            judge.gain(&Blended::new(members, inputs, options.scoring).scores(), &plain.scores());
        let columns = columns.into_iter().map(|column| side.name(column)).collect();
        gains.push(ColumnGain { columns, gain, interval });
    }
    gains.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    Ok(gains)
}

/// Labelled rows, and others, on the first two principal components of the representation.
pub fn projection(
    model: &SideModel,
    inputs: &PooledInputs<'_>,
    coding: &TargetCoding,
    run: &Run,
) -> Result<Vec<ProjectedRow>> {
    let target = &inputs.rows.target;
    let mut random = run.random("projection");
    let (labelled, others): (Vec<_>, Vec<_>) = (0..target.rows()).partition(|&row| target.is_labelled(row));
    let mut rows = pick(&others, PROJECTED_ROWS * 2 / 3, &mut random);
    rows.extend(pick(&labelled, PROJECTED_ROWS - rows.len(), &mut random));
    let mut features = inputs.rows.sample.features.take_rows(&rows);
    if let Some((learned, sparse)) =
        model.preprocessor().learned.as_ref().zip(inputs.rows.sample.sparse.as_ref())
    {
        let mut more = Matrix::zeros(rows.len(), learned.columns());
        sparse.matrix.take_rows(&rows).add_product(learned, &mut more);
        features = features.beside(&more);
    }
    let encoded = model.part().representation().transform(&features)?;
    let points = principal_components(&encoded, 2, run)?.0.apply(&encoded);
    let predicted = model.scorer()?.dense_logits(&features, &crate::predictor::NoTasks)?;
    let project = |(position, &row): (usize, &usize)| {
        let labelled = target.is_labelled(row);
        let own = target.dense(&[row]);
        let scores = if labelled { own.values() } else { predicted.row(position) };
        let (class, value) = match coding.classes() {
            Some((classes, _)) => (Some(classes[argmax(scores)].clone()), None),
            None => (None, Some(coding.number(scores[0]))),
        };
        let point = points.row(position);
        ProjectedRow { x: point[0], y: point.get(1).copied().unwrap_or(0.0), class, value, labelled }
    };
    Ok(rows.iter().enumerate().map(project).collect())
}
