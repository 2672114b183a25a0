//! The loader on files that are wrong inside but whose checksum is right. Each is refused or works:
//! no panic, and no huge allocation. `SIDELIGHT_FUZZ_CASES` sets the number of files for each kind.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

use sidelight::{Model, Table};
use sidelight_engines::random::Random;

use super::fixtures::{answers, extend, path, rows};
use crate::allocator::LARGEST;

/// The fixtures are far smaller.
const MAX_BYTES: usize = 64 << 20;

/// A model file taken apart, as the manual describes it.
#[derive(Clone)]
struct Parts {
    version: u32,
    manifest: Value,
    tensors: Vec<(Dtype, Vec<u8>)>,
}

impl Parts {
    fn of(version: u32, bytes: &[u8]) -> Self {
        let file = SafeTensors::deserialize(bytes).unwrap();
        let tensor = |position: usize| file.tensor(&position.to_string()).unwrap();
        Self {
            version,
            manifest: serde_json::from_slice(file.tensor("manifest").unwrap().data()).unwrap(),
            tensors: (0..file.len() - 2)
                .map(tensor)
                .map(|view| (view.dtype(), view.data().to_vec()))
                .collect(),
        }
    }

    fn to_bytes(&self) -> Vec<u8> {
        let manifest = serde_json::to_vec(&self.manifest).unwrap();
        let content =
            self.tensors.iter().fold(manifest.clone(), |all, (_, bytes)| [&all[..], bytes].concat());
        let checksum = crc32fast::hash(&content).to_le_bytes();
        let mut entries = BTreeMap::from([
            ("manifest".to_owned(), (Dtype::U8, &manifest[..])),
            ("checksum".to_owned(), (Dtype::U32, &checksum[..])),
        ]);
        entries.extend(
            self.tensors
                .iter()
                .enumerate()
                .map(|(at, (dtype, bytes))| (at.to_string(), (*dtype, &bytes[..]))),
        );
        let views = entries.into_iter().map(|(name, (dtype, bytes))| {
            (name, TensorView::new(dtype, vec![bytes.len() * 8 / dtype.bitsize()], bytes).unwrap())
        });
        let version = [("sidelight_format".to_owned(), self.version.to_string())];
        safetensors::serialize(views, Some(version.into())).unwrap()
    }

    /// Makes one change, and says what it was.
    fn damage(&mut self, random: &mut Random) -> String {
        if random.below(3) == 0 {
            let position = random.below(self.tensors.len());
            let (dtype, bytes) = &mut self.tensors[position];
            let (size, how) = (dtype.bitsize() / 8, random.below(6));
            let start = random.below((bytes.len() / size).max(1)) * size;
            match how {
                0 => bytes.truncate(start),
                1 => bytes.extend(vec![1; size]),
                2 => bytes.fill(0),
                _ => {
                    bytes.iter_mut().skip(start).take(size).for_each(|byte| *byte = [0, 0x7e, 0xfe][how - 3])
                }
            }
            return format!("change {how} to tensor {position} at byte {start}");
        }
        let mut all = Vec::new();
        pointers(&self.manifest, String::new(), &mut all);
        let (place, other) = (&all[random.below(all.len())], &all[random.below(all.len())]);
        let other = self.manifest.pointer(other).unwrap().clone();
        let node = self.manifest.pointer_mut(place).unwrap();
        let odd =
            [json!(0), json!(1), json!(-1), json!(70_000), json!(1u64 << 32), json!(u64::MAX), json!(1e30)];
        match (random.below(8), &mut *node) {
            (0, _) => *node = other,
            (1, _) => *node = Value::Null,
            (2..=4, Value::Array(items)) => items.truncate(random.below(items.len() + 1)),
            (_, Value::Array(items)) => items.extend(items.last().cloned()),
            (2..=3, Value::Number(number)) => {
                *node = json!(number.as_u64().unwrap_or(0) ^ (1 << random.below(3)))
            }
            (_, Value::Number(_)) => *node = odd[random.below(odd.len())].clone(),
            (_, Value::Bool(flag)) => *flag ^= true,
            (_, Value::String(text)) => text.clear(),
            _ => *node = json!({}),
        }
        format!("{place} set to {node}")
    }
}

/// The places in `value`, with only the first few of a long list, so that lists do not take every change.
fn pointers(value: &Value, place: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            items
                .iter()
                .take(4)
                .enumerate()
                .for_each(|(at, item)| pointers(item, format!("{place}/{at}"), all));
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, item)| pointers(item, format!("{place}/{key}"), all))
        }
        _ => {}
    }
    all.push(place);
}

/// Whether the file loads. If so, the model is put to every use.
fn try_out(bytes: &[u8], rows: &Table<'_>) -> bool {
    let Ok(model) = Model::from_bytes(bytes) else { return false };
    if let (Ok(answers), false) =
        (answers(&model, rows), matches!(&model, Model::Side(side) if side.coding().is_err()))
    {
        assert!(answers.iter().all(|answer| answer.is_finite()), "an answer is not finite");
    }
    _ = (model.to_onnx(), model.to_bytes(), extend(&model, rows));
    true
}

#[test]
fn every_manifest_has_the_documented_parts_and_predicts_without_that_for_updates() {
    let manual = include_str!("../../../../docs/reference/model-file.md");
    for (_, kind) in super::fixtures::all().filter(|(version, _)| *version == 2) {
        let model = Model::load(path(2, kind, "safetensors")).unwrap();
        let mut parts = Parts::of(3, &model.to_bytes().unwrap());
        let manifest = parts.manifest.as_object_mut().unwrap();
        assert!(
            manifest.len() == 7 && manifest.keys().all(|part| manual.contains(&format!("\n| `{part}` |")))
        );
        assert_eq!(manifest["tasks"].is_null(), kind.starts_with("side"));
        manifest.remove("updates");
        let bare = Model::from_bytes(&parts.to_bytes()).unwrap();
        assert_eq!(answers(&bare, &rows(kind)).unwrap(), answers(&model, &rows(kind)).unwrap());
    }
}

#[test]
fn a_damaged_model_is_refused_or_works() {
    let cases = std::env::var("SIDELIGHT_FUZZ_CASES").map_or(300, |count| count.parse().unwrap());
    let mut faults = Vec::new();
    for (version, kind) in super::fixtures::all() {
        let (whole, rows) =
            (Parts::of(version, &std::fs::read(path(version, kind, "safetensors")).unwrap()), rows(kind));
        assert!(try_out(&whole.to_bytes(), &rows), "{kind} must survive being taken apart");
        let mut loaded = 0;
        for case in 0..cases {
            let (mut parts, mut random) = (whole.clone(), Random::new(case));
            let changes: Vec<String> = (0..=case % 3 / 2).map(|_| parts.damage(&mut random)).collect();
            let bytes = parts.to_bytes();
            LARGEST.set(0);
            match catch_unwind(AssertUnwindSafe(|| try_out(&bytes, &rows))) {
                Ok(loads) if LARGEST.get() <= MAX_BYTES => loaded += u64::from(loads),
                _ => faults.push(format!("{kind}: {changes:?}, with an allocation of {}", LARGEST.get())),
            }
        }
        assert!(0 < loaded && loaded < cases, "{kind}: {loaded} of {cases} loaded");
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
