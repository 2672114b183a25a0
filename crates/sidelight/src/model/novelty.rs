//! How unusual each row is beside those of the fit.

use super::FittedModel;
use super::single::map_features;
use crate::data::Table;
use crate::{Error, Result, Run};

impl FittedModel {
    /// For each row, the share of the fit's rows that are more usual, from 0 to 1. Rows like those of the fit spread evenly, so
    /// about 1% of them pass 0.99.
    ///
    /// It judges how the columns go together, and for text and images their embeddings. Dates are left out.
    pub fn novelty(&self, rows: &Table<'_>, run: &Run) -> Result<Vec<f64>> {
        let profile = self.profile()?;
        let inputs = self.preprocessor();
        let Some(novelty) = &profile.novelty else {
            let reason =
                "the model was fitted on fewer than ten rows, on dates alone, or by an earlier release";
            return Err(Error::Input(format!("there is no novelty, since {reason}; fit it again on more")));
        };
        run.install(|| {
            let bound = inputs.bind(rows)?.reporting(rows.rows(), run);
            let judged = inputs.timeless_features();
            let mut ranks =
                map_features(&bound, |_, features| Ok(novelty.ranks(&features.take_columns(&judged))), run)?
                    .concat();
            profile.raise_for_rare_cells(inputs, &bound, &mut ranks)?;
            Ok(ranks)
        })
    }
}
