//! How the source is laid out.

use std::path::{Path, PathBuf};

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../sidelight/src").join(name)
}

fn files_in(folder: &Path, files: &mut Vec<PathBuf>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files_in(&path, files);
        } else {
            files.push(path);
        }
    }
}

#[test]
fn each_module_uses_only_those_above_it() {
    let root = std::fs::read_to_string(source("lib.rs")).unwrap();
    let modules: Vec<&str> =
        root.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    assert!(modules.len() > 10);
    for (position, module) in modules.iter().enumerate() {
        // What the root exports of a later module would hide the circle.
        let exports = |later: &str| {
            root.split(&format!("pub use {later}::"))
                .skip(1)
                .map(|rest| rest.split(';').next().unwrap())
                .collect::<String>()
        };
        let later: Vec<String> =
            modules[position + 1..].iter().map(|later| format!("{later} {}", exports(later))).collect();
        let words = |text: &str| {
            text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .filter(|word| !word.is_empty())
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let (forbidden, mut files) = (words(&later.join(" ")), Vec::new());
        files_in(&source(module), &mut files);
        for file in files {
            let text = std::fs::read_to_string(&file).unwrap();
            let code: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            for path in code.join("\n").split("crate::").skip(1) {
                let named = if path.starts_with('{') {
                    words(path.split(';').next().unwrap())
                } else {
                    words(path.lines().next().unwrap())[..1].to_vec()
                };
                assert!(
                    named.iter().all(|name| !forbidden.contains(name)),
                    "{} uses {named:?}",
                    file.display()
                );
            }
        }
    }
}

#[test]
fn the_manual_shows_the_learner_that_is_tested() {
    let manual = std::fs::read_to_string(source("../../../docs/architecture.md")).unwrap();
    let learner = include_str!("covariance.rs");
    assert!(manual.contains(&learner[learner.find("pub struct").unwrap()..]));
}

/// The crates have `test = false`, so a test inside one would never run.
#[test]
fn no_test_is_outside_this_crate() {
    let mut files = Vec::new();
    for name in ["sidelight", "sidelight-cli", "sidelight-lab", "sidelight-python", "sidelight-report"] {
        files_in(&source(&format!("../../{name}/src")), &mut files);
    }
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        assert!(!text.contains("#[test]"), "move the tests of {} to crates/sidelight-tests", file.display());
    }
}
