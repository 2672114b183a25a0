//! What a search chose, as the options spell it.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Options;
use crate::side::{Blend, Member};
use crate::tasks::TaskBlend;

/// What a search chose. It comes from a model's [recipe](crate::FittedModel::recipe).
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum AnyBlend {
    /// Of a model without tasks.
    Pooled(Blend),
    /// Of a model with tasks.
    Tasks(Box<TaskBlend>),
}

// A derived one would not say which field of a damaged blend is wrong.
impl<'de> Deserialize<'de> for AnyBlend {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let blend = if value.get("calibrations").is_some() {
            serde_json::from_value(value).map(Self::Tasks)
        } else {
            serde_json::from_value(value).map(Self::Pooled)
        };
        blend.map_err(D::Error::custom)
    }
}

impl AnyBlend {
    /// Its members that are the same for all rows.
    pub fn members(&self) -> &[Member] {
        match self {
            Self::Pooled(blend) => &blend.members,
            Self::Tasks(blend) => &blend.pooled,
        }
    }

    /// The same, to be changed.
    pub fn members_mut(&mut self) -> &mut [Member] {
        match self {
            Self::Pooled(blend) => &mut blend.members,
            Self::Tasks(blend) => &mut blend.pooled,
        }
    }
}

impl Options {
    /// The blend, if it is that of a model without tasks.
    pub(crate) fn pooled_blend(&self) -> Option<&Blend> {
        if let Some(AnyBlend::Pooled(blend)) = &self.blend { Some(blend) } else { None }
    }

    /// The blend, if it is that of a model with tasks.
    pub(crate) fn task_blend(&self) -> Option<&TaskBlend> {
        if let Some(AnyBlend::Tasks(blend)) = &self.blend { Some(blend) } else { None }
    }
}
