//! The part of a model of many tasks that does not grow with their number.

use serde::{Deserialize, Serialize};

use super::Basis;
use super::basis::MAX_LINEAR_COLUMNS;
use crate::Result;
use crate::encoder::{EncoderOptions, FittedEncoder, Module};
use crate::likelihood::compact;
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::predictor::{Batch, Predictor, RowTasks, Shapes, Weighted};
use crate::side::SparseMap;
use crate::store::check_part;
use crate::tasks::{
    Centring, DEFAULT_OWN_PENALTY, Effects, Features, Groupings, HeadLearner, LabelledCentres, Reader,
    Sources, TaskBlend, TaskMember,
};

/// How rows are read, how tasks are weighed, and the predictor that all tasks share.
///
/// Each task adds its heads to that predictor, in tables: one for each member that weighs the sources task by task, and
/// last one for the task's own offset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SharedModel {
    pub reader: Reader,
    pub sources: Sources,
    pub centring: Centring,
    pub blend: TaskBlend,
    /// The predictor's first encoders: one for each set of features of the blend's linear members.
    pub bases: Vec<Basis>,
    /// Its further encoders, which the blend's pooled members read.
    pub pooled_encoders: Vec<FittedEncoder>,
    /// Of the representation.
    pub predictor: Predictor,
    /// Of the features themselves, which is added to every task's logits.
    pub sparse: Option<SparseMap>,
    /// Where the rows lie that the predictor learned from.
    pub labelled: LabelledCentres,
    pub learner: HeadLearner,
    pub retain_rows: bool,
    /// The effects of the columns that make up a task, if it has several.
    pub groupings: Option<Groupings>,
}

/// The sum of a blend's pooled members, on the representation.
#[derive(Clone)]
pub struct PooledPart {
    pub encoders: Vec<FittedEncoder>,
    pub predictor: Predictor,
    /// What the sparse view adds to the logits.
    pub sparse: Option<SparseMap>,
}

impl SharedModel {
    /// The predictor of `blend`. `shared` is what each linear member says of a task about which nothing is known.
    pub fn ensemble(
        blend: &TaskBlend,
        bases: &[Basis],
        shared: Vec<Predictor>,
        pooled: Option<Predictor>,
        reader: &Reader,
    ) -> Predictor {
        let mut members = Vec::new();
        let mut table = 0;
        for (member, mut predictor) in blend.members.iter().zip(shared) {
            let encoder = position_of(member.features, bases);
            predictor.for_each_head(&mut |index, _| *index = encoder);
            if member.is_individual() {
                let fallback = predictor.heads_by_encoder().pop().map(|(_, head)| head);
                predictor = Predictor::PerTask { encoder, table, fallback };
                table += 1;
            }
            members.push(Weighted {
                weight: member.weight,
                predictor: predictor.centred_if(member.features.centred),
            });
        }
        if let Some(mut predictor) = pooled {
            predictor.for_each_head(&mut |index, _| *index += bases.len());
            members.push(Weighted { weight: 1.0, predictor });
        }
        let features = blend.offset_features();
        let offsets = Predictor::PerTask { encoder: position_of(features, bases), table, fallback: None };
        members.push(Weighted { weight: 1.0, predictor: offsets.centred_if(features.centred) });
        let predictor = Predictor::Ensemble(members);
        let Some(classes) = reader.classes() else {
            let [calibration, with_own_labels] = blend.calibrations.each_ref().map(|one| one.for_numbers());
            if calibration == with_own_labels {
                return predictor;
            }
            let with_own_labels = Some(with_own_labels);
            return Predictor::Calibrated {
                predictor: predictor.into(),
                calibration,
                with_own_labels,
                without_levels: None,
            };
        };
        let [calibration, with_own_labels] =
            blend.calibrations.each_ref().map(|one| one.for_classes(classes));
        Predictor::Calibrated {
            predictor: predictor.into(),
            calibration,
            with_own_labels: Some(with_own_labels),
            without_levels: blend.without_levels.as_ref().map(|own| own.for_classes(classes)),
        }
    }

    /// The encoders that its predictor reads, in the order of their indices.
    pub fn encoders(&self) -> impl Iterator<Item = &FittedEncoder> {
        self.bases.iter().map(|basis| &basis.encoder).chain(&self.pooled_encoders)
    }

    /// Gives each of its encoders that is a caller's module a copy of `module` with the stored weights.
    pub fn attach(&mut self, module: &dyn Module) -> Result<()> {
        // An update fits the members again from it.
        for member in &mut self.blend.pooled {
            if matches!(member.encoder, EncoderOptions::External { .. }) {
                member.encoder = EncoderOptions::external(module.copy()?);
            }
        }
        let bases = self.bases.iter_mut().map(|basis| &mut basis.encoder);
        let mut all = bases.chain(&mut self.pooled_encoders).chain([&mut self.reader.encoder]);
        all.try_for_each(|encoder| encoder.attach(module))
    }

    /// Its pooled members, as they were given to [`ensemble`](Self::ensemble).
    pub fn pooled_part(&self) -> Option<PooledPart> {
        let Predictor::Ensemble(members) = self.predictor.uncalibrated() else { return None };
        let sum = members.get(self.blend.members.len()).filter(|_| !self.pooled_encoders.is_empty())?;
        let mut predictor = sum.predictor.clone();
        predictor.for_each_head(&mut |index, _| *index = index.saturating_sub(self.bases.len()));
        Some(PooledPart { encoders: self.pooled_encoders.clone(), predictor, sparse: self.sparse.clone() })
    }

    /// For each table of heads, the position of the basis that they weigh.
    pub fn table_bases(&self) -> Vec<usize> {
        let individual =
            self.blend.members.iter().filter(|member| member.is_individual()).map(|member| member.features);
        individual
            .chain([self.blend.offset_features()])
            .map(|features| position_of(features, &self.bases))
            .collect()
    }

    /// The basis of the tasks' own offsets.
    pub fn offset_basis(&self) -> &Basis {
        &self.bases[position_of(self.blend.offset_features(), &self.bases)]
    }

    /// Returns the features of the default effects, and adds a basis for them if it has none. They are linear, since a kernel's
    /// would be 0 for a later task that lies far from its centres.
    pub fn add_default_basis(&mut self) -> Features {
        if self.reader.leading > MAX_LINEAR_COLUMNS {
            return self.blend.offset_features();
        }
        let features = Features::default();
        if self.bases.iter().all(|basis| basis.features != features) {
            let spread = self.labelled.variance.into();
            self.add_basis(Basis { spread, ..Basis::of_columns(features, &self.reader) });
        }
        features
    }

    /// Gives a model whose tasks have no offsets yet the default effects.
    pub fn add_default_effects(&mut self) {
        let features = self.add_default_basis();
        let table = self.table_bases().len() - 1;
        let offsets =
            Predictor::PerTask { encoder: position_of(features, &self.bases), table, fallback: None };
        if let Some(members) = self.members_mut() {
            members.retain(|member| member.predictor.readers_of(table).is_empty());
            members.push(Weighted { weight: 1.0, predictor: offsets.centred_if(features.centred) });
            self.blend.effects = Some(Effects::of_penalty(features, DEFAULT_OWN_PENALTY));
        }
    }

    /// The map from the sparse view to what its pooled members add to the scores, if they read it.
    pub fn sparse_scores(&self) -> Option<Matrix> {
        // Without pooled members, a sparse part is an older format's, whose tasks got their effects without it.
        let map = self.sparse.as_ref().filter(|_| !self.pooled_encoders.is_empty())?;
        let mut weights = compact::head(&Affine::new(map.sparse.clone(), map.dense.bias.to_vec())).weights;
        weights.scale(self.blend.logits_per_score(&self.reader).recip());
        Some(weights)
    }

    /// Adds a basis after the others, and returns its position.
    pub fn add_basis(&mut self, basis: Basis) -> usize {
        let position = self.bases.len();
        self.predictor.for_each_head(&mut |index, _| *index += usize::from(*index >= position));
        self.bases.push(basis);
        position
    }

    /// The terms that its predictor sums, before calibration.
    pub fn members_mut(&mut self) -> Option<&mut Vec<Weighted>> {
        let ensemble = match &mut self.predictor {
            Predictor::Calibrated { predictor, .. } => predictor,
            plain => plain,
        };
        if let Predictor::Ensemble(members) = ensemble { Some(members) } else { None }
    }

    /// These `rows` of the representation, ready for the predictor.
    pub fn batch<'a>(&'a self, rows: &'a Matrix, tasks: &'a dyn RowTasks) -> Batch<'a> {
        Batch::new(rows, self.encoders(), tasks, self.reader.scores())
    }

    /// Checks what was read from a file.
    pub fn check(&self) -> Result<()> {
        self.reader.check()?;
        let width = self.reader.width();
        let scores = self.reader.scores();
        self.sources.check(self.reader.leading)?;
        self.centring.check(width)?;
        self.bases.iter().try_for_each(|basis| basis.check(width))?;
        self.pooled_encoders.iter().try_for_each(|encoder| encoder.check(width))?;
        let has_basis =
            |member: &TaskMember| self.bases.iter().any(|basis| basis.features == member.features);
        let fits = self.blend.check().is_ok()
            && self.labelled.is_valid(&self.reader)
            && self.blend.members.iter().all(has_basis)
            && self.bases.iter().any(|basis| basis.features == self.blend.offset_features())
            && (self.reader.classifies() || self.learner == HeadLearner::Ridge);
        check_part(fits, "sources")?;
        if let Some(SparseMap { dense, sparse }) = &self.sparse {
            let inputs = &self.reader.preprocessor;
            let outputs = self.reader.classes().unwrap_or(1);
            dense.check(inputs.own_width())?;
            check_part(
                [dense.outputs(), sparse.columns()] == [outputs; 2] && sparse.rows() == inputs.sparse_width(),
                "predictors",
            )?;
        }
        let mut tables = self.table_bases();
        if let Some(groupings) = &self.groupings {
            groupings.check(self)?;
            tables.extend(groupings.each.iter().map(|_| groupings.basis));
        }
        let widths: Vec<usize> = self.encoders().map(FittedEncoder::width).collect();
        let shapes = Shapes { encoders: &widths, tables: tables.len(), scores };
        let outputs = [self.predictor.uncalibrated().check(&shapes)?, self.predictor.check(&shapes)?];
        let reads_own = |(table, basis): (usize, &usize)| {
            self.predictor.readers_of(table).iter().all(|read| read == basis)
        };
        let wanted = self.reader.coding.as_ref().map(|coding| [scores, coding.outputs()]);
        check_part(wanted == Some(outputs) && tables.iter().enumerate().all(reads_own), "predictors")
    }
}

fn position_of(features: Features, bases: &[Basis]) -> usize {
    bases.iter().position(|basis| basis.features == features).unwrap_or(0)
}
