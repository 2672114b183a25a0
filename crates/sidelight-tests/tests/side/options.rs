//! Patterns as text and as JSON.

use sidelight::patterns::{LabelDistance, Transformation, TransformationVariant};
use sidelight::{Pattern, Procedure};

#[test]
fn every_pattern_survives_text_and_json() {
    let bare =
        Pattern::NAMES.iter().filter(|&&name| name != "label-distance").map(|name| name.parse().unwrap());
    let built = [
        Pattern::from(LabelDistance::default().costs(vec![vec![0.0, 1.0], vec![5.0, 0.0]])),
        Pattern::from(Transformation::default().variant(TransformationVariant::Consistent).local(true))
            .slice(2..5),
        Pattern::from(Transformation::default()).columns(["a,b", "7", "c+d"]),
        Pattern::from(Transformation::default()).columns([3]).weight(0.5),
    ];
    for pattern in bare.chain(built) {
        assert_eq!(pattern.to_string().parse::<Pattern>().unwrap(), pattern);
        assert_eq!(
            serde_json::from_str::<Pattern>(&serde_json::to_string(&pattern).unwrap()).unwrap(),
            pattern
        );
    }
}

#[test]
fn the_bare_transformation_predicts() {
    assert_eq!("transformation:variant=predict".parse::<Pattern>().unwrap().to_string(), "transformation");
}

#[test]
fn mistakes_are_named() {
    let cases = [
        ("multi-tusk", "use one of direct, multi-task"),
        ("multi-task:cluster=3", "unknown field `cluster`"),
        ("multi-task:clusters=1", "clusters is 1"),
        ("direct:weight=-1", "weight is -1"),
        ("direct:slice=3+3", "slice is 3 to 3"),
        ("similarity:proximity=near", "`margin`"),
        ("transformation:local", "forms of variant \"consistent\""),
        ("label-distance", "give either costs"),
        ("distillation:imitation=2", "from 0 to 1"),
    ];
    for (text, expected) in cases {
        let message = text.parse::<Pattern>().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!("together".parse::<Procedure>().unwrap_err().to_string().contains("simultaneous"));
    assert!(Pattern::from(Transformation::default()).weight(f64::NAN).check().is_err());
}
