//! Flag values that have parts.

use serde_json::{Map, Value};
use sidelight::patterns::LabelDistance;
use sidelight::{ClassWeight, EncoderOptions, Error, ImageShape, Pattern, Result};

pub fn image_shape(text: &str) -> Result<ImageShape, &'static str> {
    let sizes: Option<Vec<usize>> = text
        .split(['x', 'X', '×', ','])
        .map(|size| size.trim().parse().ok().filter(|&size| size > 0))
        .collect();
    match sizes.as_deref() {
        Some(&[height, width]) => Ok(ImageShape { height, width, channels: 1 }),
        Some(&[height, width, channels]) => Ok(ImageShape { height, width, channels }),
        _ => Err("give the height, the width and perhaps the channels, such as 16x16 or 32x32x3"),
    }
}

pub fn class_weight(text: &str) -> Result<ClassWeight, &'static str> {
    let entry = |entry: &str| {
        let (class, weight) = entry.rsplit_once('=')?;
        Some((class.trim().to_owned(), weight.trim().parse().ok()?))
    };
    match text {
        "balanced" => Ok(ClassWeight::Balanced),
        "uniform" | "none" => Ok(ClassWeight::Uniform),
        _ => text
            .split(',')
            .map(entry)
            .collect::<Option<_>>()
            .map(ClassWeight::Given)
            .ok_or("give `balanced`, or classes with their weights, such as yes=5,no=1"),
    }
}

/// An encoder's name, perhaps with options as a pattern has them: `dense:widths=128+32,dropout=0.1`.
pub fn encoder(text: &str) -> Result<EncoderOptions> {
    let (name, options) = text.split_once(':').unwrap_or((text, ""));
    let mut object: Map<String, Value> =
        Map::from_iter([("kind".into(), name.parse::<EncoderOptions>()?.name().into())]);
    let number = |text: &str| serde_json::from_str(text.trim()).unwrap_or_else(|_| Value::from(text));
    for option in options.split(',').filter(|option| !option.is_empty()) {
        let Some((key, value)) = option.split_once('=') else {
            let example = "dense:widths=128+32,dropout=0.1";
            return Err(Error::Options(format!(
                "the encoder's option {option:?} has no name; write it like {example}"
            )));
        };
        let is_list = matches!(key.trim(), "widths" | "filters");
        object.insert(
            key.trim().into(),
            if is_list { value.split('+').map(number).collect() } else { number(value) },
        );
    }
    serde_json::from_value(object.into())
        .map_err(|error| Error::Options(format!("the encoder {text:?} is not valid: {error}")))
}

/// The patterns that the values of `--pattern` name; `None` is "auto".
pub fn patterns(values: &[String]) -> Result<Option<Vec<Pattern>>> {
    match values {
        [only] if only == "auto" => return Ok(None),
        [only] if only == "none" => return Ok(Some(Vec::new())),
        _ => {}
    }
    let mut patterns = Vec::new();
    for value in values {
        if let Some(path) = value.strip_prefix('@') {
            let text =
                std::fs::read_to_string(path).map_err(|source| Error::Io { path: path.into(), source })?;
            patterns.push(text.trim_start_matches('\u{feff}').parse()?);
        } else if value == "label-distance" {
            // Its costs come from a file, so they are checked once that is read.
            patterns.push(LabelDistance::default().into());
        } else if value.contains([':', '{']) {
            patterns.push(value.parse()?);
        } else {
            patterns.extend(value.split(',').map(str::parse).collect::<Result<Vec<_>>>()?);
        }
    }
    Ok(Some(patterns))
}

/// Ids with commas between. An id that combines several columns is in brackets, and has commas and perhaps brackets of its own.
pub fn task_ids(text: &str) -> Vec<String> {
    let is_open = |id: &str| id.starts_with('(') && id.matches('(').count() > id.matches(')').count();
    let mut ids: Vec<String> = Vec::new();
    for part in text.split(',') {
        match ids.last_mut().filter(|id| is_open(id)) {
            // A backslash says that the comma is part of a value, and then so is any space after it.
            Some(id) if id.ends_with('\\') => *id += &format!(",{}", part.trim_end()),
            Some(id) => *id += &format!(", {}", part.trim()),
            None => ids.push(part.trim().to_owned()),
        }
    }
    ids
}
