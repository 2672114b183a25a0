//! A pattern that cannot work says why, and what to use instead.

use std::borrow::Cow;

use sidelight::internals::data::Target;
use sidelight::internals::likelihood::Family;
use sidelight::internals::side::{Problem, Recipe, train};
use sidelight::{Categories, Error, Run};
use sidelight_engines::matrix::Matrix;

use super::world::{ROWS, World, classes, labelled, recipe, table};

#[track_caller]
fn assert_refused(problem: &Problem<'_>, recipe: &Recipe, expected: &str) {
    let message = train(problem, recipe, &Run::new()).map(drop).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn options_that_cannot_work() {
    let world = World::new(1);
    let cases = [
        (
            "multi-view:unit_variance=false",
            "linear",
            "decoupled",
            "would collapse to a point; use procedure \"simultaneous\"",
        ),
        ("multi-view-prediction", "linear", "finetune", "only through the head"),
        ("irrelevance", "dense", "decoupled", "learn the nuisance and nothing else"),
        ("irrelevance:slice=0+2", "dense", "auto", "with no slice"),
        ("slack", "dense", "auto", "use encoder \"linear\" or \"kernel\""),
        ("direct:slice=2+9", "dense", "auto", "past the representation's 4"),
        ("direct:columns=w", "linear", "auto", "there is no column \"w\""),
        ("direct:columns=8", "linear", "auto", "there is no side column 8"),
        ("similarity:columns=id", "linear", "auto", "no similar pairs; every group has one row"),
        ("similarity:columns=u,neighbours=600", "linear", "auto", "all rows are similar"),
        ("similarity:columns=id,source=listed", "linear", "auto", "no similar pairs; list some"),
        (
            "transformation:columns=du,variant=consistent,continuous=false",
            "linear",
            "auto",
            "no two steps have equal actions",
        ),
        ("robotic-priors:columns=reward", "linear", "auto", "has no action"),
        (
            r#"{"name":"label-distance","costs":[[0,1],[1,0]]}"#,
            "linear",
            "auto",
            "costs is 2 × 2 but there are 4 classes",
        ),
        (r#"{"name":"label-distance","hierarchy":{"0":"a"}}"#, "linear", "auto", "class \"1\" has no parent"),
        (r#"{"name":"label-distance","hierarchy":{"0":"a","a":"0"}}"#, "linear", "auto", "form a loop"),
    ];
    for (pattern, encoder, procedure, expected) in cases {
        assert_refused(&world.problem(), &recipe(pattern, encoder, procedure), expected);
    }
    let single = Recipe { batch_size: Some(1), ..recipe("distance", "linear", "auto") };
    assert_refused(&world.problem(), &single, "batch_size is 1");
}

#[test]
fn data_that_cannot_work() {
    let (world, linear) = (World::new(1), |pattern| recipe(pattern, "linear", "auto"));
    for value in [3.0, f64::NAN] {
        assert_refused(
            &world.with_position(|_, _, _| value).problem(),
            &linear("direct"),
            "constant or empty",
        );
    }
    let sequence = Some(Cow::Owned(Categories::from_integers((0..ROWS as i64).map(Some))));
    assert_refused(
        &Problem { sequence, ..world.problem() },
        &linear("slow-features"),
        "every sequence has one row",
    );
    assert_refused(&Problem { side: None, ..world.problem() }, &linear("direct"), "direct needs side data");
    assert_refused(&Problem { target: None, ..world.problem() }, &linear("slack"), "slack needs labels");
    let numbers = Target::new(Family::NORMAL, vec![0.5; ROWS]);
    let problem = Problem { target: Some(Cow::Owned(numbers)), ..world.problem() };
    assert_refused(&problem, &linear("slack"), "for numbers use distillation");
}

#[test]
fn slack_states_its_limit() {
    let x = Matrix::from_fn(20_001, 1, |row, _| row as f32);
    let (target, side) = (classes((0..20_001).map(|row| row % 2), 2), table(&x));
    let problem = Problem { side: Some(Cow::Owned(side)), ..labelled(&x, &target) };
    assert_refused(&problem, &recipe("slack", "linear", "auto"), "at most 20000 labelled rows");
}

#[test]
fn a_diverging_fit_is_an_error() {
    for pattern in ["", "direct:columns=u+v"] {
        let optimizer = "nesterov".parse().ok();
        let recipe = Recipe { optimizer, learning_rate: Some(1e4), ..recipe(pattern, "dense", "auto") };
        assert!(matches!(World::new(1).train(&recipe), Err(Error::Diverged(_))));
    }
}
