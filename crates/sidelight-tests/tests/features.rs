use proptest::prelude::*;
use serde_json::json;
use sidelight::internals::features::{Code, Preprocessor, RareValues, Statistics};
use sidelight::{Arrays, Categories, Column, Run, Table};
use sidelight_engines::matrix::Matrix;

use crate::support::{assert_close, seeded};

const NAN: f64 = f64::NAN;

fn text(values: &[&str]) -> Column<'static> {
    Categories::from_text(values.iter().map(|value| Some(*value).filter(|value| !value.is_empty()))).into()
}

fn fitted(table: &Table<'_>) -> Preprocessor {
    Preprocessor::fit(table, None, None, RareValues::Kept, &false.into(), &Run::new()).unwrap()
}

fn patients() -> Table<'static> {
    let columns = [("age", vec![1.0, 3.0, NAN, 2.0].into()), ("pain", text(&["a", "b", "a", ""]))];
    Table::from_columns(columns).unwrap()
}

#[test]
fn numbers_are_standardised_gaps_marked_and_categories_centred() {
    let features = fitted(&patients()).transform(&patients()).unwrap();
    let unit = 1.5f32.sqrt();
    assert_close(features.row(0), &[-unit, -0.25, 0.5, -0.25, -0.25], 1e-6);
    assert_close(features.row(2), &[0.0, 0.75, 0.5, -0.25, -0.25], 1e-6);
    assert_close(features.row(3), &[0.0, -0.25, 0.0, 0.0, 0.75], 1e-6);
}

#[test]
fn columns_are_matched_by_name_whatever_their_order_case_or_company() {
    let columns = [(" PAIN", text(&["a"])), ("other", text(&["?"])), ("Age", vec![1.0].into())];
    let map = fitted(&patients());
    let found = map.transform(&Table::from_columns(columns).unwrap()).unwrap();
    assert_eq!(found.row(0), map.transform(&patients()).unwrap().row(0));
}

#[test]
fn an_unseen_category_is_the_average_one() {
    let new = Table::from_columns([("age", vec![2.0].into()), ("pain", text(&["new"]))]).unwrap();
    assert_close(fitted(&patients()).transform(&new).unwrap().row(0), &[0.0, -0.25, 0.0, 0.0, -0.25], 1e-6);
}

#[test]
fn bad_tables_name_their_fault() {
    let map = fitted(&patients());
    let message = |columns: Vec<(&str, Column<'static>)>| {
        Table::from_columns(columns).and_then(|table| map.transform(&table)).unwrap_err().to_string()
    };
    let pain = || ("pain", text(&["a", "a"]));
    assert!(message(vec![pain()]).contains("no column \"age\""));
    assert!(message(vec![pain(), pain()]).contains("two columns are named \"pain\""));
    assert!(message(vec![pain(), ("age", vec![1.0].into())]).contains("\"age\" has 1 rows"));
    assert!(message(vec![pain(), ("age", vec![1.0, f64::INFINITY].into())]).contains("\"age\", row 1"));
    assert!(message(vec![pain(), ("age", text(&["1", "old"]))]).contains("\"old\" is not a number"));
}

#[test]
fn a_row_id_among_the_features_is_reported() {
    let ids = Categories::from_text((0..50).map(|row| Some(format!("id{row}"))));
    let table = Table::from_columns([("id", ids.into())]).unwrap();
    let error =
        Preprocessor::fit(&table, None, None, RareValues::Dropped, &false.into(), &Run::new()).unwrap_err();
    assert!(error.to_string().contains("looks like an id"));
}

#[test]
fn a_large_offset_costs_no_precision() {
    let table = Table::from_f64(vec![1e12 - 1.0, 1e12 + 1.0], 2, 1).unwrap();
    assert_close(fitted(&table).transform(&table).unwrap().values(), &[-1.0, 1.0], 1e-6);
}

/// Model files have these names. A change to one needs a migration, and only then a change here.
#[test]
fn each_kind_is_stored_under_the_same_names() {
    let affine = json!({"weights": Matrix::<f32>::zeros(1, 1), "bias": [0.0]});
    let number = json!({
        "centre": 0.0, "factor": 1.0, "limit": 9.0, "bounds": [0.0, 1.0], "usual": [0.0, 1.0],
        "tail": {"knee": 0.0, "unit": 1.0, "centre": 0.0, "factor": 1.0},
        "odd": {"edges": [0.0, 1.0], "ramp": 1.0, "unit": 1.0, "share": 0.25, "belief": 1.0},
        "missing_share": 0.5, "sentinels": [99.0], "had_wild": false, "notation": {"numbers": "comma"},
    });
    let stored = json!([
        {"number": number},
        {"date": {
            "centre": 0.0, "factor": 1.0, "span": [0.0, 1.0], "bounds": [0.0, 1.0], "season": false, "weekday": false,
            "hour": false, "means": [], "missing_share": 0.5, "notation": {"dates": "%Y-%m-%d"},
            "month": false, "calendar": {"clock": "utc", "first_year": 1970},
        }},
        {"category": {
            "levels": ["a"], "shares": [0.5], "common": 1, "rare_share": 0.25, "missing_share": 0.25, "kind": "text",
            "spellings": [" a"], "barely_kept_share": 0.0,
        }},
        {"text": {"terms": [7], "weights": [1.0], "length": 1.0, "projection": affine, "missing_share": 0.5}},
        {"image": {
            "shape": {"height": 1, "width": 1, "channels": 1}, "means": [0.5], "factor": 1.0,
            "flattening": "after-shrinking",
        }},
        {"sparse": {"columns": 300, "used": [7], "factors": [1.0], "centres": [], "projection": affine}},
        {"vector": {"channels": 1, "missing_share": 0.5, "elements": [number]}},
        {"unused": "id"},
    ]);
    let codes: Vec<Code> = serde_json::from_value(stored.clone()).unwrap();
    assert!(codes.iter().all(|code| code.is_valid()));
    assert_eq!(serde_json::to_value(codes).unwrap(), stored);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn vectors_in_shards_give_the_features_of_their_elements(
        cells in prop::collection::vec(prop::option::weighted(0.9, [-1e3..1e3, 0.0..1.0]), 8..60),
        cut in 0.0..1.0,
    ) {
        let table = |cells: &[Option<[f64; 2]>]| {
            Table::from_columns([("e", Arrays::from_rows(cells.iter().copied()).into())]).unwrap()
        };
        let (first, second) = cells.split_at((cut * cells.len() as f64) as usize);
        let mut merged = Statistics::of(&table(first), None, None, None).unwrap();
        merged.merge(Statistics::of(&table(second), None, None, None).unwrap()).unwrap();
        let map = Preprocessor::from_statistics(&merged, RareValues::Dropped, &false.into(), &Run::new()).unwrap();

        let present: Vec<Option<[f64; 2]>> = cells.iter().copied().filter(Option::is_some).collect();
        let matrix = Table::from_f64(present.iter().flatten().flatten().copied().collect::<Vec<_>>(), present.len(), 2).unwrap();
        let expected = fitted(&matrix).transform(&matrix).unwrap();
        let found = map.transform(&table(&present)).unwrap();
        prop_assert!(found.columns() - expected.columns() <= 1, "a missing vector has one mark");
        for (found, expected) in found.iter_rows().zip(expected.iter_rows()) {
            assert_close(&found[..expected.len()], expected, 1e-4);
        }
    }

    #[test]
    fn statistics_of_shards_merge_to_those_of_the_whole(
        values in prop::collection::vec(prop::option::weighted(0.8, -1e3..1e3), 4..60),
        cut in 0.0..1.0,
    ) {
        let values: Vec<f64> = values.into_iter().map(|value| value.unwrap_or(NAN)).collect();
        let table = |values: &[f64]| Table::from_f64(values.to_vec(), values.len(), 1).unwrap();
        let (first, second) = values.split_at((cut * values.len() as f64) as usize);
        let mut merged = Statistics::of(&table(first), None, None, None).unwrap();
        merged.merge(Statistics::of(&table(second), None, None, None).unwrap()).unwrap();
        let merged = Preprocessor::from_statistics(&merged, RareValues::Dropped, &false.into(), &Run::new()).unwrap();
        let whole = table(&values);
        assert_close(merged.transform(&whole).unwrap().values(), fitted(&whole).transform(&whole).unwrap().values(), 1e-4);
    }
}
