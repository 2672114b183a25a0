//! Generated data.

use sidelight_lab::drawing::{FINE, SIZE, ink};

#[test]
fn a_segment_covers_its_length_times_its_width() {
    let mut inked = vec![false; (SIZE * FINE).pow(2)];
    ink(&mut inked, [[20.0, 30.0], [80.0, 110.0]], 4.0, false);
    let area = inked.iter().filter(|&&inked| inked).count();
    assert!(area.abs_diff(100 * 8) < 25, "{area}");
}
