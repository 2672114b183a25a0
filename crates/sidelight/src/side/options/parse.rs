//! Patterns, procedures and losses as text.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{MainLoss, Pattern, Procedure};
use crate::data::named_choices;
use crate::{Error, Result, ensure};

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let failed = |error| Error::Options(format!("the pattern {text:?} is not valid: {error}"));
        let pattern: Self = match text.trim() {
            json if json.starts_with('{') => serde_json::from_str(json).map_err(failed)?,
            short => serde_json::from_value(object_of(short)?).map_err(failed)?,
        };
        pattern.check()?;
        Ok(pattern)
    }
}

/// `name:key=value,flag` as a JSON object.
fn object_of(text: &str) -> Result<Value> {
    let (given, options) = text.split_once(':').unwrap_or((text, ""));
    let name = given.to_lowercase().replace('_', "-");
    let names = || Pattern::NAMES.join(", ");
    ensure!(
        Pattern::NAMES.contains(&&*name),
        Options,
        "there is no pattern {given:?}; use one of {}",
        names()
    );
    let scalar = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    let mut object = Map::from_iter([("name".to_owned(), name.into())]);
    for option in options.split(',').filter(|option| !option.is_empty()) {
        let (key, value) = option.split_once('=').unwrap_or((option, "true"));
        let value = match scalar(value.trim()) {
            Value::String(list) if list.contains('+') => list.split('+').map(scalar).collect(),
            value => value,
        };
        object.insert(key.trim().replace('-', "_"), value);
    }
    Ok(object.into())
}

/// The name, with the options that differ from its defaults. It parses back to the same pattern.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = |pattern: &Self| serde_json::to_value(pattern).map_err(|_| fmt::Error);
        let parse = |text: &str| serde_json::from_value::<Self>(object_of(text).ok()?).ok();
        let own = json(self)?;
        let defaults = json(&parse(self.name()).ok_or(fmt::Error)?)?;
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let changed = own.as_object().into_iter().flatten().filter(|(key, value)| defaults[key] != **value);
        let options: Vec<String> = changed
            .map(|(key, value)| match value {
                Value::Bool(true) => key.clone(),
                Value::Array(items) if !items.is_empty() => {
                    format!("{key}={}", items.iter().map(plain).collect::<Vec<_>>().join("+"))
                }
                _ => format!("{key}={}", plain(value)),
            })
            .collect();
        let short = format!("{}:{}", self.name(), options.join(","));
        match parse(&short) {
            _ if options.is_empty() => f.write_str(self.name()),
            Some(parsed) if parsed == *self => f.write_str(&short),
            _ => write!(f, "{own}"),
        }
    }
}

named_choices!(Procedure => "procedure", MainLoss => "loss");
