//! Where the labelled rows lie, as the means of small groups. A new task's rows are held against them.

use serde::{Deserialize, Serialize};

use crate::data::limits::GROUP_ROWS;
use crate::likelihood::compact;
use crate::linear::{column_means, default_gamma, mean_row, nearby_groups, squared_distance};
use crate::matrix::Matrix;
use crate::tasks::{Labelled, Reader, fair_share};

/// About the most rows that are grouped.
const SAMPLED_ROWS: usize = 1000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LabelledCentres {
    /// Each is the mean of five or more nearby rows, in the columns that tasks are compared on. There are none if the
    /// labelled rows are fewer.
    pub centres: Matrix,
    /// The mean squared distance of a row from its centre.
    pub within: f32,
    /// The rows' total variance.
    pub variance: f32,
    /// The share of each class among the labels.
    pub class_shares: Vec<f64>,
}

impl LabelledCentres {
    /// From the labelled rows of the sources, each in random order.
    pub fn fit(sources: &[Labelled], reader: &Reader) -> Self {
        let each = fair_share(sources.iter().map(|source| source.inputs.rows()), SAMPLED_ROWS);
        let mut rows = Matrix::zeros(0, reader.leading);
        let mut classes = Matrix::zeros(0, reader.classes().unwrap_or(0));
        for source in sources {
            let own = source.head(each);
            rows.append_rows(&own.inputs.view().column_range(0..reader.leading).to_matrix());
            if reader.classifies() {
                classes.append_rows(&compact::one_hot(&own.targets));
            }
        }
        let step = (rows.rows() / SAMPLED_ROWS).max(1);
        let rows = rows.take_rows(&(0..rows.rows()).step_by(step).collect::<Vec<_>>());

        let groups = if rows.rows() >= GROUP_ROWS { nearby_groups(&rows, GROUP_ROWS) } else { Vec::new() };
        let mut centres = Matrix::zeros(0, reader.leading);
        let mut squares = 0.0;
        for group in groups {
            let members = rows.take_rows(&group);
            let centre = mean_row(&members, None);
            squares += members.iter_rows().map(|row| squared_distance(row, &centre)).sum::<f32>();
            centres.push_row(&centre);
        }
        Self {
            centres,
            within: squares / rows.rows().max(1) as f32,
            variance: default_gamma(&rows).recip(),
            class_shares: if reader.classifies() { column_means(&classes, None) } else { Vec::new() },
        }
    }

    /// Whether, as read from a file, it is of rows that `reader` reads.
    pub fn is_valid(&self, reader: &Reader) -> bool {
        self.centres.columns() == reader.leading
            && self.within >= 0.0
            && self.variance > 0.0
            && self.class_shares.len() == reader.classes().unwrap_or(0)
    }
}
