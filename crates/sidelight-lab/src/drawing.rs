//! A pen stroke as a small image, shifted at random and crossed by distracting lines.

use sidelight_engines::random::Random;

/// The image's height and width.
pub const SIZE: usize = 32;
/// Lines are drawn this much finer, and the result is averaged.
pub const FINE: usize = 4;
const LETTER_PIXELS: f64 = 20.0;
const MAX_SHIFT: f64 = 5.0;
const PEN_WIDTHS: [f64; 2] = [1.0, 2.5];

type Point = [f64; 2];

/// The pixels, from 0 to 1, of a stroke that lies in a unit box about the origin.
pub fn draw(stroke: &[Point], random: &mut Random) -> Vec<f32> {
    let mut between = |low: f64, high: f64| low + (high - low) * random.uniform();
    let [across, down] = [(); 2].map(|()| SIZE as f64 / 2.0 + between(-MAX_SHIFT, MAX_SHIFT));
    let letter: Vec<Point> =
        stroke.iter().map(|[x, y]| [across + LETTER_PIXELS * x, down - LETTER_PIXELS * y]).collect();
    let distraction: Vec<Point> = (0..3).map(|_| [(); 2].map(|()| between(0.0, SIZE as f64))).collect();
    let mut inked = vec![false; (SIZE * FINE).pow(2)];
    for line in [letter, distraction] {
        let radius = (between(PEN_WIDTHS[0], PEN_WIDTHS[1]) * FINE as f64).round() / 2.0;
        let line: Vec<Point> = line.iter().map(|point| point.map(|value| value * FINE as f64)).collect();
        line.windows(2)
            .enumerate()
            .for_each(|(at, ends)| ink(&mut inked, [ends[0], ends[1]], radius, at > 0));
    }
    let mut pixels = vec![0.0; SIZE * SIZE];
    for at in (0..inked.len()).filter(|&at| inked[at]) {
        pixels[at / (SIZE * FINE * FINE) * SIZE + at % (SIZE * FINE) / FINE] += 1.0 / (FINE * FINE) as f32;
    }
    pixels
}

/// Inks a segment with square ends, and a round `joint` at its start.
pub fn ink(inked: &mut [bool], [from, to]: [Point; 2], radius: f64, joint: bool) {
    let span = |axis: usize| {
        let (low, high) = (from[axis].min(to[axis]) - radius, from[axis].max(to[axis]) + radius);
        low.max(0.0) as usize..((high + 1.0).max(0.0) as usize).min(SIZE * FINE)
    };
    let [run, rise] = [to[0] - from[0], to[1] - from[1]];
    let length = run.hypot(rise);
    for (row, column) in span(1).flat_map(|row| span(0).map(move |column| (row, column))) {
        let [x, y] = [column as f64 + 0.5 - from[0], row as f64 + 0.5 - from[1]];
        let (along, beside) = ((x * run + y * rise) / length, (x * rise - y * run) / length);
        let on_segment = (0.0..=length).contains(&along) && beside.abs() <= radius;
        inked[row * SIZE * FINE + column] |= on_segment || (joint && x * x + y * y <= radius * radius);
    }
}
