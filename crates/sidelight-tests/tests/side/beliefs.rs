//! On data that fits its belief, each pattern beats the plain model, and itself on shuffled side data.

use sidelight::internals::data::Target;
use sidelight::internals::side::{Recipe, train};
use sidelight::patterns::{LabelDistance, Similarity};
use sidelight::{Categories, Id, Pattern, Run, Table};
use sidelight_engines::linear::argmax;
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use super::world::{ROWS, World, classes, labelled, normal, recipe, scores, table};

/// Checks that the mean accuracy over `worlds` is `margin` above both controls.
fn wins(worlds: &[World], recipe: &Recipe, margin: f64) -> Result<(), String> {
    let mean = |score: &dyn Fn(&World) -> f64| worlds.iter().map(score).sum::<f64>() / worlds.len() as f64;
    let plain = Recipe { patterns: Vec::new(), ..recipe.clone() };
    let own = mean(&|world| world.accuracy(recipe));
    let (plain, placebo) =
        (mean(&|world| world.accuracy(&plain)), mean(&|world| world.shuffled().accuracy(recipe)));
    let (pattern, encoder) = (recipe.patterns[0].to_string(), recipe.encoder.name());
    let facts = format!(
        "{pattern:.90} {encoder} {}: {own:.3}, plain {plain:.3}, shuffled {placebo:.3}",
        recipe.procedure
    );
    println!("{facts}");
    if own > plain.max(placebo) + margin { Ok(()) } else { Err(facts) }
}

/// Tries each pattern with each `encoder/procedure`.
fn all_win(patterns: &[&str], settings: &[&str]) {
    all_win_in(World::new(1), patterns, settings);
}

fn all_win_in(world: World, patterns: &[&str], settings: &[&str]) {
    let (worlds, mut losses) = ([world], Vec::new());
    for pattern in patterns {
        for (encoder, procedure) in settings.iter().filter_map(|setting| setting.split_once('/')) {
            losses.extend(wins(&worlds, &recipe(pattern, encoder, procedure), 0.1).err());
        }
    }
    assert!(losses.is_empty(), "{losses:#?}");
}

const EVERY: [&str; 6] = [
    "linear 2/decoupled",
    "linear 2/simultaneous",
    "linear 2/finetune",
    "dense/decoupled",
    "dense/simultaneous",
    "dense/finetune",
];
const DECOUPLED: [&str; 2] = ["linear 2/decoupled", "dense/decoupled"];

#[test]
fn direct() {
    all_win(&["direct:columns=u+v"], &EVERY);
    all_win(&["direct:columns=u+v,knowledge_transfer=8", "direct:columns=u+v,clusters=6"], &DECOUPLED);
    all_win(
        &["direct:columns=u+v", "direct:columns=u+v,with_inputs"],
        &["linear/decoupled", "kernel/decoupled"],
    );
}

#[test]
fn multi_task() {
    all_win(&["multi-task:columns=u+v"], &EVERY);
    all_win(
        &["multi-task:columns=cell", "multi-task:columns=u+v,clusters=12", "multi-task:columns=u+cell"],
        &DECOUPLED,
    );
    all_win(&["multi-task:columns=u+v"], &["kernel/decoupled", "kernel/simultaneous"]);
}

#[test]
fn multi_view() {
    all_win(&["multi-view:columns=u+v"], &EVERY);
    all_win(&["multi-view:columns=u+v,reconstruct"], &DECOUPLED);
    all_win(&["multi-view:columns=u+v+du+dv"], &["linear/decoupled", "kernel/decoupled"]);
    all_win(&["multi-view:columns=u+v,unit_variance=false"], &["linear 2/simultaneous"]);
}

#[test]
fn similarity() {
    all_win(&["similarity:columns=cell"], &EVERY);
    let forms = [
        "similarity:columns=u+v",
        "similarity:source=time",
        "similarity:columns=cell,proximity=exponential",
        "similarity:columns=cell,proximity=gaussian",
        "similarity:columns=cell,contrast=variance",
        "similarity:columns=cell,contrast=labels",
    ];
    all_win(&forms, &DECOUPLED);
}

#[test]
fn listed_pairs() {
    let pairs =
        |gap: usize| (0..ROWS).map(|row| [Id::from(row), Id::from((row + gap) % ROWS)]).collect::<Vec<_>>();
    for options in [Similarity::default(), Similarity::default().dissimilar(pairs(100))] {
        let patterns = vec![Pattern::from(options.similar(pairs(1))).columns(["id"])];
        wins(&[World::new(1)], &Recipe { patterns, ..recipe("", "linear 2", "decoupled") }, 0.1).unwrap();
    }
}

#[test]
fn slow_features() {
    all_win(&["slow-features"], &EVERY);
}

#[test]
fn distance() {
    all_win(&["distance:columns=u+v"], &EVERY);
}

#[test]
fn transformation() {
    all_win(&["transformation:columns=du+dv"], &EVERY);
    let forms = [
        "transformation:columns=move",
        "transformation:columns=du+dv,difference",
        "transformation:columns=du+dv,variant=reconstruct",
        "transformation:columns=move,variant=linear",
        "transformation:columns=move,variant=consistent",
        "transformation:columns=du+dv,variant=consistent",
    ];
    all_win(&forms, &DECOUPLED);
}

/// It says less about each step, so it finds the point only among distractors that are no faster.
#[test]
fn local_form() {
    let form = "transformation:columns=move,variant=consistent,local";
    all_win_in(World::with_distractors(1, 0.93), &[form], &DECOUPLED);
}

#[test]
fn magnitude_form_finds_graded_lengths_in_every_world() {
    let form = "transformation:columns=move,variant=consistent,magnitude";
    for seed in 1..=5 {
        all_win_in(World::with_strides(seed, 0.93, [0.0, 0.3, 0.6, 0.9]), &[form], &DECOUPLED);
        all_win_in(World::with_strides(seed, 0.0, [0.4, 0.5, 0.6, 0.7]), &[form], &DECOUPLED);
    }
}

#[test]
fn robotic_priors() {
    all_win(&["robotic-priors:action=move"], &[&EVERY[..], &["kernel/decoupled"]].concat());
}

#[test]
fn robotic_priors_train_a_dense_network_in_every_world() {
    for seed in 1..=8 {
        all_win_in(World::new(seed), &["robotic-priors:action=move"], &["dense/decoupled"]);
    }
}

#[test]
fn several_patterns_at_once() {
    all_win(
        &["direct:columns=u direct:columns=v", "direct:columns=u,slice=0+1 multi-task:columns=v,slice=1+2"],
        &DECOUPLED,
    );
    all_win(&["distance:columns=u multi-task:columns=v"], &["linear/decoupled", "dense/simultaneous"]);
}

/// The side data is a nuisance that follows the label in training, and opposes it in the test.
fn confounded(seed: u64) -> World {
    let mut random = Random::new(seed);
    let mut draw = |agreement: f64| {
        let labels: Vec<usize> = (0..ROWS).map(|_| random.below(2)).collect();
        let nuisances: Vec<usize> =
            labels.iter().map(|&label| label ^ usize::from(random.uniform() > agreement)).collect();
        let mut x = normal(ROWS, 5, &mut random);
        for (row, values) in x.iter_rows_mut().enumerate() {
            values[0] += 2.0 * labels[row] as f32 - 1.0;
            values[1] = 0.2 * values[1] + 2.0 * nuisances[row] as f32 - 1.0;
        }
        (x, labels, nuisances)
    };
    let ((x, labels, nuisances), (test_x, test_classes, _)) = (draw(0.9), draw(0.1));
    let nuisances = Categories::from_integers(nuisances.into_iter().map(|nuisance| Some(nuisance as i64)));
    let side = Table::from_columns([("subject", nuisances.into())]).unwrap();
    World { x, target: classes(labels, 2), side, time: vec![0.0; ROWS], test_x, test_classes }
}

#[test]
fn irrelevance_survives_a_reversed_nuisance() {
    let settings = [
        ("linear", "decoupled"),
        ("linear", "simultaneous"),
        ("linear", "finetune"),
        ("dense", "simultaneous"),
    ];
    let results = settings
        .map(|(encoder, procedure)| wins(&[confounded(2)], &recipe("irrelevance", encoder, procedure), 0.15));
    assert!(results.iter().all(Result::is_ok), "{results:#?}");
}

/// The side data is how far each row is on the wrong side of its margin, as an oracle knows.
fn noisy_margin(seed: u64) -> World {
    let mut random = Random::new(seed);
    let (x, test_x) = (normal(60, 10, &mut random), normal(ROWS, 10, &mut random));
    let truth = |row: &[f32]| row[..4].iter().sum::<f32>() / 2.0;
    let labels: Vec<usize> =
        x.iter_rows().map(|row| usize::from(truth(row) + 0.8 * random.normal() as f32 > 0.0)).collect();
    let slack = Matrix::from_fn(60, 1, |row, _| {
        (1.0 - (2.0 * labels[row] as f32 - 1.0) * truth(x.row(row))).max(0.0)
    });
    let test_classes = test_x.iter_rows().map(|row| usize::from(truth(row) > 0.0)).collect();
    World { x, target: classes(labels, 2), side: table(&slack), time: vec![0.0; 60], test_x, test_classes }
}

#[test]
fn slack() {
    let worlds: Vec<World> = (0..4).map(noisy_margin).collect();
    for encoder in ["linear", "kernel"] {
        wins(&worlds, &recipe("slack", encoder, "auto"), 0.05).unwrap();
    }
}

#[test]
fn label_distance_lowers_the_cost_of_mistakes() {
    let mut random = Random::new(3);
    let labels: Vec<usize> = (0..2 * ROWS).map(|_| random.below(3)).collect();
    let x = Matrix::from_fn(2 * ROWS, 2, |row, axis| f32::from(labels[row] == axis) + random.normal() as f32);
    let (target, test): (Target, Vec<usize>) = (classes(labels.clone(), 3), (ROWS..2 * ROWS).collect());
    let target = target.hiding(&test);
    let costs = vec![vec![0.0, 1.0, 1.0], vec![1.0, 0.0, 1.0], vec![8.0, 8.0, 0.0]];
    let shuffled = vec![vec![0.0, 8.0, 8.0], vec![1.0, 0.0, 1.0], vec![1.0, 1.0, 0.0]];
    for encoder in ["linear", "dense"] {
        let cost_with = |told: Option<&Vec<Vec<f64>>>| {
            let patterns =
                told.iter().map(|&told| LabelDistance::default().costs(told.clone()).into()).collect();
            let recipe = Recipe { patterns, ..recipe("", encoder, "auto") };
            let scores = scores(&train(&labelled(&x, &target), &recipe, &Run::new()).unwrap(), &x);
            test.iter().map(|&row| costs[labels[row]][argmax(scores.row(row))]).sum::<f64>() / ROWS as f64
        };
        let (own, plain, placebo) = (cost_with(Some(&costs)), cost_with(None), cost_with(Some(&shuffled)));
        assert!(own < 0.6 * plain.min(placebo), "{encoder}: {own} against {plain} and {placebo}");
    }
}

/// The pattern is weak: it reaches the encoder only through the head. What it does give is one head
/// that classifies from either view.
#[test]
fn multi_view_prediction_makes_one_head_serve_both_views() {
    let mut world = World::new(1);
    let quadrant =
        |row| usize::from(world.side.number(row, 0) > 0.0) + 2 * usize::from(world.side.number(row, 1) > 0.0);
    world.target = classes((0..ROWS).map(quadrant), 4);
    let recipe = recipe("multi-view-prediction:columns=u+v", "linear", "auto");
    let last_loss = |world: &World| *world.train(&recipe).unwrap().losses[1].values.last().unwrap();
    let (own, placebo) = (last_loss(&world), last_loss(&world.shuffled()));
    assert!(own < 0.3 && placebo > 1.2, "{own} against {placebo}");
    assert!(world.accuracy(&recipe) > 0.85);
}
