use sidelight::unstable::FORMAT_VERSION;
use sidelight::{Model, Run};
use sidelight_engines::random::Random;

use super::study::{Study, quick};

fn saved() -> Vec<u8> {
    Model::from(Study::classes(60, 20, 0).fit(&quick())).to_bytes().unwrap()
}

#[track_caller]
fn assert_refused(bytes: &[u8], words: &str) {
    let message = Model::from_bytes(bytes).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

fn replaced(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let start = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
    [&bytes[..start], new.as_bytes(), &bytes[start + old.len()..]].concat()
}

#[test]
fn a_saved_model_loads_whole() {
    let (study, folder) = (Study::classes(100, 20, 0), tempfile::tempdir().unwrap());
    let (model, path) = (study.fit(&Default::default()), folder.path().join("model.safetensors"));
    Model::from(model.clone()).save(&path).unwrap();
    let Model::Side(loaded) = Model::load(&path).unwrap() else { panic!("not a side model") };
    assert!(loaded == model);
    assert_eq!(
        loaded.predict(&study.inputs, &Run::new()).unwrap(),
        model.predict(&study.inputs, &Run::new()).unwrap()
    );
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_truncated_file() {
    let bytes = saved();
    for length in [0, 7, 100, bytes.len() / 2, bytes.len() - 1] {
        assert_refused(&bytes[..length], "truncated or of another kind");
    }
}

#[test]
fn a_file_of_another_kind() {
    assert_refused(b"label,x\n1,2\n0,3\n", "truncated or of another kind");
}

#[test]
fn another_program_s_safetensors() {
    assert_refused(&replaced(&saved(), "sidelight_format", "somebody_else_s_"), "not a Sidelight model");
}

#[test]
fn a_later_format() {
    assert_refused(
        &replaced(&saved(), &format!("_format\":\"{FORMAT_VERSION}"), "_format\":\"9"),
        "format version 9",
    );
}

#[test]
fn a_header_that_claims_a_huge_size() {
    assert_refused(&[&(u64::MAX / 2).to_le_bytes(), &saved()[8..]].concat(), "truncated or of another kind");
}

#[test]
fn one_changed_bit_anywhere() {
    let (bytes, mut random) = (saved(), Random::new(0));
    for _ in 0..500 {
        let mut changed = bytes.clone();
        changed[random.below(bytes.len())] ^= 1 << random.below(8);
        // A change to the header's padding is harmless.
        assert!(
            Model::from_bytes(&changed).is_err()
                || Model::from_bytes(&changed).unwrap().to_bytes().unwrap() == bytes
        );
    }
}

#[test]
fn errors_name_the_file_and_a_failed_save_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let absent = folder.path().join("absent").join("model.safetensors");
    assert!(Model::load(&absent).unwrap_err().to_string().contains("model.safetensors"));
    let model = Model::from_bytes(&saved()).unwrap();
    assert!(model.save(&absent).unwrap_err().to_string().contains("model.safetensors"));
    assert!(model.save(folder.path()).unwrap_err().to_string().contains("not a regular file"));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}
