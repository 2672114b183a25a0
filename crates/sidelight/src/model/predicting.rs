//! What side models and models of many tasks have alike, for the calls that are the same for both.

use super::{Model, SideModel, TaskModel};
use crate::data::TargetCoding;
use crate::explain::Scorer;
use crate::features::Preprocessor;
use crate::profile::Profile;
use crate::uncertainty::{ErrorModel, Reliability, Scores};
use crate::{Error, Result};

/// A model of either kind.
#[derive(Clone, Copy)]
pub enum Predicting<'a> {
    /// One model for all rows.
    Side(&'a SideModel),
    /// A model for each task.
    Tasks(&'a TaskModel),
}

impl<'a> From<&'a Model> for Predicting<'a> {
    fn from(model: &'a Model) -> Self {
        match model {
            Model::Side(model) => Self::Side(model),
            Model::Tasks(model) => Self::Tasks(model),
        }
    }
}

impl<'a> Predicting<'a> {
    /// How its columns become features.
    pub fn preprocessor(self) -> &'a Preprocessor {
        match self {
            Self::Side(model) => &model.preprocessor,
            Self::Tasks(model) => model.preprocessor(),
        }
    }

    /// How its scores become labels.
    pub fn coding(self) -> Result<&'a TargetCoding> {
        match self {
            Self::Side(model) => model.parts().map(|(_, coding)| coding),
            Self::Tasks(model) => model.coding(),
        }
    }

    pub(super) fn scorer(self) -> Result<Scorer<'a>> {
        let preprocessor = self.preprocessor();
        Ok(match self {
            Self::Side(model) => {
                let ((predictor, coding), encoders) = (model.parts()?, model.encoders.iter().collect());
                Scorer {
                    preprocessor,
                    first: None,
                    encoders,
                    predictor,
                    sparse: None,
                    scores: coding.outputs(),
                }
            }
            Self::Tasks(TaskModel { shared, .. }) => Scorer {
                preprocessor,
                first: Some(&shared.reader.encoder),
                encoders: shared.bases.iter().map(|basis| &basis.encoder).collect(),
                predictor: &shared.predictor,
                sparse: shared.sparse.as_ref(),
                scores: shared.reader.scores(),
            },
        })
    }

    /// What the rows of its fit were like, unless it is of format 1.
    pub(super) fn profile_if_any(self) -> Option<&'a Profile> {
        match self {
            Self::Side(model) => model.profile.as_ref(),
            Self::Tasks(model) => model.profile.as_ref(),
        }
    }

    /// The same, or else the error that says to fit it again.
    pub fn profile(self) -> Result<&'a Profile> {
        self.coding()?;
        self.profile_if_any().ok_or_else(|| {
            Error::Input("the model is from an earlier release, which kept nothing for intervals, explanations or checks; it must be fitted again".into())
        })
    }

    fn reliability(self) -> &'a Reliability {
        match self {
            Self::Side(model) => &model.reliability,
            Self::Tasks(model) => &model.reliability,
        }
    }

    pub(super) fn errors(self) -> Result<&'a ErrorModel> {
        let Reliability { errors, obstacle, .. } = self.profile().map(|_| self.reliability())?;
        errors.as_ref().ok_or_else(|| {
            Error::Input(format!("the model has no held-out errors to say how sure it is: {obstacle}"))
        })
    }

    /// Refuses a `coverage` for which it can give no intervals or sets.
    pub fn check_coverage(self, coverage: f64) -> Result<()> {
        ErrorModel::check_range(coverage)?;
        self.errors()?.check_coverage(coverage)
    }

    /// Why it refuses that, if it does.
    pub fn obstacle(self, coverage: f64) -> Option<String> {
        self.check_coverage(coverage).err().map(|error| error.to_string())
    }

    /// Its scores on the rows that its fit held out.
    pub fn held_out_scores(self) -> &'a [Scores] {
        &self.reliability().scores
    }

    /// The rows of its fit, if it knows their number.
    pub fn fitted_rows(self) -> Option<usize> {
        self.profile_if_any().map(|profile| profile.rows)
    }

    /// What whoever relies on it should know of the columns that it was fitted on.
    pub fn data_warnings(self) -> Vec<String> {
        /// The share of gaps, or of levels that came once, that is worth a word.
        const NOTABLE: f64 = 0.2;
        let (inputs, mut warnings) = (self.preprocessor(), Vec::new());
        // The first element of a vector speaks for all.
        for (position, part) in
            inputs.parts().iter().enumerate().filter(|(_, part)| part.element.unwrap_or(0) == 0)
        {
            let code = &inputs.codes[part.column];
            // Many pixels of an image are always blank.
            let is_pixel = inputs.image_shape().is_some() && code.as_number().is_some();
            let mut notes = Vec::from_iter(if is_pixel { code.gaps_in_words() } else { code.caveat() });
            if let Some(counts) = self.profile_if_any().map(|profile| &profile.columns[position].counts) {
                let shares = [
                    (counts.gaps, "of its cells were empty"),
                    (counts.strays, "of its values were levels that hardly recur"),
                ];
                let notable = shares.into_iter().filter(|(count, _)| *count >= NOTABLE * counts.total());
                notes.extend(
                    notable.map(|(count, what)| format!("{:.0}% {what}", 100.0 * count / counts.total())),
                );
            }
            warnings.extend(
                (!notes.is_empty())
                    .then(|| format!("Column {}: {}.", inputs.describe(part.column), notes.join("; "))),
            );
        }
        warnings
    }
}
