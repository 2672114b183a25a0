//! Rows that are all at hand, converted to the [`Problem`] that patterns and learners take.

use std::borrow::Cow;

use super::distribution::{LabelledRows, choose_distribution, may_have_log_link};
use super::label_counts::LabelCounts;
use super::wild_signals::without_labels_of_wild_signals;
use crate::data::{Labels, MAX_SUMMED_WEIGHT, Table, Target, TargetCoding, check_weights};
use crate::encoder::Signals;
use crate::features::{LabelledSize, Preprocessor, RareValues, SparseRows, prepare_side};
use crate::fit::{CountedRows, Dataset};
use crate::matrix::Matrix;
use crate::model::{FittedModel, Parts, SideModel, SinglePart};
use crate::profile::{Profile, ProfileSample};
use crate::search::{ChosenPooled, Options, with_dependence};
use crate::side::{Pattern, Problem};
use crate::store::Cached;
use crate::{Error, Result, Run, ensure};

/// [`Dataset`] with its inputs, labels and side data coded.
pub struct Coded {
    /// The map that made the features.
    pub preprocessor: Preprocessor,
    /// The map that made the target, if there are labels.
    pub coding: Option<TargetCoding>,
    rows: Problem<'static>,
    /// There is one if there are labels.
    profile: Option<Profile>,
}

/// All that a fit makes of its input columns.
#[derive(Clone)]
pub struct EncodedColumns {
    preprocessor: Preprocessor,
    features: Matrix,
    sparse: Option<SparseRows>,
    profile: Option<Profile>,
}

/// What the first of several fits on the same rows leaves for the others.
pub type SharedColumns = Cached<EncodedColumns>;

impl Coded {
    /// Checks the data, and learns its features and its classes.
    pub fn new(data: &Dataset<'_>, options: &Options, run: &Run) -> Result<Self> {
        Self::after(None, data, options, run)
    }

    /// The same, but with the features, the classes and the profile of an `earlier` model, if there is one.
    pub(super) fn after(
        earlier: Option<&FittedModel>,
        data: &Dataset<'_>,
        options: &Options,
        run: &Run,
    ) -> Result<Self> {
        Self::check(data)?;
        check_weights(data.sample_weight, MAX_SUMMED_WEIGHT)?;
        data.check_some_weight()?;
        let weights: Option<Vec<f32>> =
            data.sample_weight.map(|all| all.iter().map(|&weight| weight as f32).collect());
        let counted = CountedRows::of(weights.as_deref());
        let mut labels = data.labels.map(|labels| counted.labels(labels));
        let own = data.sample_weight.map(|weights| counted.values(weights));
        let code = |labels| CodedLabels::new(labels, own.as_deref(), earlier, options);
        let coded = labels.as_ref().map(code).transpose().map_err(|error| counted.in_table(error))?;
        let mut coding = coded.as_ref().map(|coded| coded.coding.clone());
        let (mut target, label_weights) = coded.map(|coded| (coded.target, coded.class_factors)).unzip();

        let groups = data.groups.map(|groups| counted.ids(groups));
        let rare_values = RareValues::of_model(options.retain_rows);
        let encode = || {
            counted.with(data.inputs, |inputs| {
                if let Some(model) = earlier {
                    let preprocessor = Preprocessor { learned: None, ..model.preprocessor().clone() };
                    let (features, sparse) = preprocessor.views(inputs, run)?;
                    return Ok(EncodedColumns {
                        preprocessor,
                        features,
                        sparse,
                        profile: model.profile.clone(),
                    });
                }
                options.pretrained.check_tables(inputs, data.side, run)?;
                let preprocessor = Preprocessor::fit(
                    inputs,
                    labels.as_ref(),
                    groups.as_ref(),
                    rare_values,
                    &options.pretrained,
                    run,
                )?
                .with_types_of(data.side);
                let (features, sparse) = preprocessor.views(inputs, run)?;
                let profile = coding.as_ref().map(|_| {
                    let sample = ProfileSample::of_table(inputs, groups.as_ref(), &preprocessor, run);
                    Profile::fit(&preprocessor, &sample, run)
                });
                Ok(EncodedColumns { preprocessor, features, sparse, profile: profile.transpose()? })
            })
        };
        let EncodedColumns { preprocessor, features, sparse, profile } = match data.shared {
            Some(shared) => shared.get_or_compute(encode)?.clone(),
            None => encode()?,
        };
        if let (Some(coding), Some(labels), false) = (&coding, &mut labels, options.trust_labels)
            && let Some(kept) =
                without_labels_of_wild_signals(labels, &preprocessor, &features, &counted, run)
        {
            target = Some(coding.encode(&kept)?);
            *labels = kept;
        }
        if let (None, Some(coding), Some(labels), Some(target)) = (earlier, &mut coding, &labels, &mut target)
            && may_have_log_link(coding, options)
        {
            let labelled = target.labelled();
            let given = labels.take_rows(&labelled);
            let weights: Vec<f32> =
                labelled.iter().map(|&row| own.as_ref().map_or(1.0, |all| all[row] as f32)).collect();
            let features = |picked: &[usize]| {
                Ok(features.take_rows(&picked.iter().map(|&at| labelled[at]).collect::<Vec<_>>()))
            };
            let rows = LabelledRows {
                labels: given.numbers().unwrap_or_default(),
                weights: &weights,
                tasks: None,
                inputs: &preprocessor,
                features: &features,
            };
            *coding = choose_distribution(coding, &rows, options, run)?;
            *target = coding.encode(labels).map_err(|error| counted.in_table(error))?;
        }
        if let (None, Some(target)) = (earlier, &target) {
            let size = LabelledSize {
                rows: target.rows(),
                labels: target.labelled().len(),
                classes: target.classes().unwrap_or(0),
            };
            options.pretrained.suggest(&preprocessor, size, run);
        }
        let prepare = |side: &Table<'_>| {
            prepare_side(side, &Pattern::side_use(options.pattern.as_deref(), side), &options.pretrained, run)
        };
        let affords_sparse = preprocessor.affords_sparse(coding.as_ref().map_or(1, TargetCoding::outputs));
        let mut rows = Problem {
            layout: Some(preprocessor.layout().into()),
            embeddings: preprocessor.embeddings(coding.as_ref())?,
            signals: Signals::of(&preprocessor, &features, run)?,
            sparse: sparse.filter(|_| affords_sparse).map(Cow::Owned),
            table_rows: counted.positions().map(|rows| rows.to_vec().into()),
            image: preprocessor.image_shape(),
            target: target.map(Cow::Owned),
            weights: weights
                .as_ref()
                .map(|weights| counted.values(weights))
                .filter(|own| own.iter().any(|&weight| weight != 1.0))
                .map(Cow::Owned),
            label_weights: label_weights.flatten().map(Cow::Owned),
            side: data.side.map(|side| counted.with(side, prepare)).transpose()?.map(Cow::Owned),
            groups: groups.map(Cow::Owned),
            sequence: data.sequence.map(|sequence| Cow::Owned(counted.ids(sequence))),
            time: data.time.map(|time| counted.values(time).into()),
            ..Problem::of(Cow::Owned(features))
        };
        let reads_order = data.sequence.is_some() || options.patterns().any(Pattern::reads_order);
        if let Some(weights) = weights.filter(|_| reads_order && counted.positions().is_some()) {
            rows = with_places_kept(&rows, data, weights);
        }
        let rows = with_dependence(rows, options, reads_order);
        Ok(Self { preprocessor, coding, rows, profile })
    }

    /// The model that takes the user's columns and gives the user's labels.
    pub fn model(&self, chosen: ChosenPooled, options: &Options) -> SideModel {
        let ChosenPooled {
            encoders,
            predictor,
            learned,
            losses,
            recipe,
            search,
            out_of_fold,
            mut reliability,
        } = chosen;
        let single = SinglePart {
            preprocessor: Preprocessor { learned, ..self.preprocessor.clone() },
            encoders,
            predictor: Some(predictor),
            coding: reliability.tuned_coding.take().or_else(|| self.coding.clone()),
            has_learned: recipe.shapes_representation(true),
            options: options.clone(),
            recipe,
            losses,
            has_effect: false,
            label_totals: Vec::new(),
            latest_label: None,
        };
        SideModel(FittedModel {
            search,
            out_of_fold: out_of_fold.into(),
            profile: self.profile.clone(),
            reliability,
            ..FittedModel::new(Parts::Single(single))
        })
    }

    /// The rows as the patterns and the search take them.
    pub fn problem(&self) -> Problem<'_> {
        let classes =
            self.coding.as_ref().and_then(TargetCoding::classes).map_or(&[][..], |(classes, _)| classes);
        Problem { classes, ..self.rows.view() }
    }

    /// Refuses what one model for all rows cannot take.
    pub(super) fn check(data: &Dataset<'_>) -> Result<()> {
        data.check_lengths()?;
        ensure!(
            data.task.is_none() && data.encoder.is_none(),
            Options,
            "this fits one model for all rows; for tasks or a fitted encoder, call fit_tasks"
        );
        if let Some(row) = data.time.and_then(|time| time.iter().position(|time| !time.is_finite())) {
            let problem = "the time is missing or infinite; give every row a time".into();
            return Err(Error::Cell { column: "of times".into(), row, problem });
        }
        Ok(())
    }
}

struct CodedLabels {
    coding: TargetCoding,
    target: Target,
    /// The factor that each row's class puts on its weight, unless classes count alike.
    class_factors: Option<Vec<f32>>,
}

impl CodedLabels {
    /// Codes the `labels` of rows with these `weights`, as any `earlier` model does.
    fn new(
        labels: &Labels,
        weights: Option<&[f64]>,
        earlier: Option<&FittedModel>,
        options: &Options,
    ) -> Result<Self> {
        let counts = LabelCounts::of(labels, None, weights)?;
        let coding = match earlier {
            Some(model) => model.coding()?.clone(),
            None => counts.coding(options, labels.len())?,
        };
        let target = coding.encode(labels)?;
        let factors = counts.class_factors(&coding, &options.class_weight)?;
        let factor = |&class: &u32| factors.get(class as usize).map_or(1.0, |&factor| factor as f32);
        let class_factors: Option<Vec<f32>> =
            (!factors.is_empty()).then(|| target.codes().iter().map(factor).collect());
        let has_weight = |factors: &Vec<f32>| target.labelled().into_iter().any(|row| factors[row] > 0.0);
        ensure!(
            class_factors.as_ref().is_none_or(has_weight),
            Options,
            "class_weight is zero for every class that has labels; make at least one positive"
        );
        Ok(Self { coding, target, class_factors })
    }
}

/// The `counted` rows, with a stand-in for each row of weight 0. Without it, the rows on either side would follow each other.
fn with_places_kept(counted: &Problem<'static>, data: &Dataset<'_>, weights: Vec<f32>) -> Problem<'static> {
    let mut sources = vec![0; weights.len()];
    counted
        .table_rows
        .iter()
        .flat_map(|rows| rows.iter())
        .zip(0..)
        .for_each(|(&row, source)| sources[row] = source);
    let all = counted.take_rows(&sources);
    let is_stand_in = |row: usize| weights[row] == 0.0;
    let stand_ins: Vec<usize> = (0..weights.len()).filter(|&row| is_stand_in(row)).collect();
    let blanked = |side: &Table<'_>| side.hiding(is_stand_in);
    Problem {
        table_rows: None,
        target: all.target.as_ref().map(|target| Cow::Owned(target.hiding(&stand_ins))),
        side: all.side.as_deref().map(blanked).map(Cow::Owned),
        groups: data.groups.map(|groups| Cow::Owned(groups.unified().into_owned())),
        sequence: data.sequence.map(|sequence| Cow::Owned(sequence.unified().into_owned())),
        time: data.time.map(|time| time.to_vec().into()),
        weights: Some(weights.into()),
        ..all
    }
}
