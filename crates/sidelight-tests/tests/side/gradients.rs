//! Every loss's gradient against finite differences: in the representation, its own networks and the head.

use std::borrow::Cow;

use sidelight::internals::data::Target;
use sidelight::internals::likelihood::Family;
use sidelight::internals::side::{Context, Supervised, Term, TermBatch};
use sidelight::internals::side::{Problem, Recipe};
use sidelight::{MainLoss, Run};
use sidelight_engines::linear::softmax_rows;
use sidelight_engines::matrix::Matrix;
use sidelight_engines::net::{Architecture, Network, Update};
use sidelight_engines::random::Random;

use super::world::{ROWS, World, normal, recipe};

const WIDTH: usize = 3;
const STEP: f32 = 2e-3;

struct Probe<'a> {
    term: &'a mut dyn Term,
    head: Network,
    rows: Vec<usize>,
    s: Matrix,
    gradient: Matrix,
}

/// The representation, or a layer of the head (network 0) or of one of the term's networks.
type Place = Option<(usize, usize)>;

impl Probe<'_> {
    fn loss(&mut self) -> f32 {
        self.gradient = Matrix::zeros(self.s.rows(), self.s.columns());
        let Self { term, head, rows, s, gradient } = self;
        term.evaluate(TermBatch { rows, s, weight: 0.7, gradient, head: Some(head) })
    }

    fn network(&mut self, index: usize) -> &mut Network {
        if index == 0 { &mut self.head } else { &mut self.term.networks()[index - 1] }
    }

    fn values(&mut self, place: Place) -> &mut [f32] {
        match place {
            None => self.s.values_mut(),
            Some((network, layer)) => self.network(network).parameters(layer).values_mut(),
        }
    }

    fn slope(&mut self, place: Place, position: usize) -> f32 {
        let kept = self.values(place)[position];
        let [above, below] = [STEP, -STEP].map(|step| {
            self.values(place)[position] = kept + step;
            self.loss()
        });
        self.values(place)[position] = kept;
        (above - below) / (2.0 * STEP)
    }
}

fn check(name: &str, term: &mut dyn Term, head_shape: (usize, usize)) {
    let (mut rows, mut random) = (Vec::new(), Random::new(5));
    term.draw(&mut rows);
    let mut s = normal(rows.len(), term.width(), &mut random);
    s.scale(0.5);
    let head = Network::new(&Architecture::linear(head_shape.0, head_shape.1), Update::default(), random);
    let mut probe = Probe { term, head, rows, s, gradient: Matrix::default() };
    assert!(probe.loss() > 1e-3, "{name}: the loss is nothing");

    let mut claimed = vec![(None, probe.gradient.values().to_vec())];
    for index in 0..=probe.term.networks().len() {
        let network = probe.network(index);
        for layer in 0..network.architecture().layers().len() {
            claimed.push((Some((index, layer)), network.parameters(layer).gradient().to_vec()));
        }
    }
    assert!(
        claimed.iter().any(|(_, slopes)| slopes.iter().any(|slope| slope.abs() > 1e-3)),
        "{name}: no gradient"
    );
    for (place, slopes) in claimed {
        let (mut error, mut size) = (0.0, 0.0);
        for position in Random::new(6).sample(slopes.len(), 80) {
            let measured = probe.slope(place, position);
            (error, size) = (error + (measured - slopes[position]).powi(2), size + measured * measured);
        }
        assert!(
            error.sqrt() <= 0.02 * size.sqrt() + 1e-3,
            "{name} at {place:?}: off by {} in {}",
            error.sqrt(),
            size.sqrt()
        );
    }
}

fn check_pattern(problem: &Problem<'_>, pattern: &str, encoder: &str) {
    let (problem, recipe) =
        (problem.view(), Recipe { batch_size: Some(12), ..recipe(pattern, encoder, "auto") });
    let context =
        Context { problem: &problem, recipe: &recipe, width: Some(WIDTH), inputs: WIDTH, run: Run::new() };
    let mut term = context.term(&recipe.patterns[0]).unwrap().unwrap();
    check(pattern, &mut *term, (WIDTH, problem.target.as_ref().unwrap().outputs()));
}

#[test]
fn side_losses() {
    let world = World::new(1);
    let patterns = [
        "direct:columns=u+v",
        "direct:columns=u+v+du+dv",
        "direct:columns=u+v,knowledge_transfer=3",
        "direct:columns=u+v,clusters=3",
        "multi-task:columns=u+move+v+cell",
        "multi-task:columns=u+v,clusters=5",
        "multi-view:columns=u+v",
        "multi-view:columns=u+v,hidden=5,reconstruct",
        "multi-view:columns=u+v,unit_variance=false",
        "multi-view-prediction:columns=u+v",
        "similarity:columns=cell",
        "similarity:columns=u+v,proximity=exponential",
        "similarity:source=time,proximity=gaussian",
        "similarity:source=labels,contrast=labels",
        r#"{"name":"similarity","columns":"id","similar":[[0,1],[2,3]],"dissimilar":[[0,9],[4,5]],"margin":4}"#,
        "slow-features",
        "distance:columns=u+v",
        "transformation:columns=du+move",
        "transformation:columns=du+dv,difference",
        "transformation:columns=du+dv,variant=reconstruct",
        "transformation:columns=du+dv,variant=linear",
        "transformation:columns=move,variant=consistent",
        "transformation:columns=du+dv,variant=consistent,continuous",
        "transformation:columns=move,variant=consistent,magnitude",
        "transformation:columns=move,variant=consistent,local",
        "transformation:columns=move,variant=consistent,local,magnitude,proximity=exponential",
        "irrelevance:columns=u+move",
        "robotic-priors:action=move",
    ];
    patterns.into_iter().for_each(|pattern| check_pattern(&world.problem(), pattern, "linear"));
    check_pattern(&world.problem(), "irrelevance:columns=u+move", "dense");
}

#[test]
fn side_losses_with_gaps_and_numeric_labels() {
    let mut world = World::new(1)
        .with_position(|row, column, value| if (row + column) % 3 == 0 { f64::NAN } else { value });
    world.target = Target::new(Family::NORMAL, world.x.iter_rows().map(|row| row[0]).collect());
    for pattern in ["direct", "multi-task", "multi-view", "distance", "transformation", "irrelevance"] {
        check_pattern(&world.problem(), pattern, "dense");
    }
}

#[test]
fn main_losses() {
    let world = World::new(1);
    let soft = softmax_rows(normal(ROWS, 4, &mut Random::new(2)));
    let hierarchy = r#"{"name":"label-distance","hierarchy":{"0":"low","1":"low","2":"high","3":"high"}}"#;
    for soft_labels in [None, Some(Cow::Borrowed(&soft))] {
        let problem = Problem { soft_labels, ..world.problem() };
        let losses = [MainLoss::Softmax, MainLoss::Hinge, MainLoss::Squared].map(|loss| ("", loss));
        for (pattern, loss) in
            losses.into_iter().chain([(hierarchy, MainLoss::Auto), ("direct:with_inputs", MainLoss::Auto)])
        {
            let (problem, recipe) =
                (problem.view(), Recipe { loss, batch_size: Some(8), ..recipe(pattern, "linear", "auto") });
            let mut main = Supervised::new(&problem, &recipe, WIDTH, &Run::new()).unwrap();
            let shape = main.head_shape();
            check(&format!("{loss} {pattern}"), &mut main, shape);
        }
    }
}
