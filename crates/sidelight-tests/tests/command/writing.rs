//! What we write is whole, stays text, and never replaces an input.

use std::fs;

use sidelight_cli::files::{Destination, Field, Reading, TableKind, TableWriter, Want};

use super::support::{assert_mentions, read_file, shown};

const KIND: TableKind = TableKind::new("values", &["id", "value*"]);

#[test]
fn text_never_becomes_a_formula_and_numbers_stay_numbers() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    let mut writer =
        TableWriter::new(&Destination::new(&path, KIND, &[]).unwrap(), ["=id", "value"]).unwrap();
    let names = Field::text(["=1+2", "@SUM(A1)", "-2+3", "+x", "-1.5", "-", "007", "a,b"]);
    writer.write(&[names, Field::Wide(vec![-1.5, f64::NAN, 0.0, 1.0, 2.0, 3.0, 4.0, 5.0])]).unwrap();
    writer.finish().unwrap();
    let expected =
        "'=id,value\n'=1+2,-1.5\n'@SUM(A1),\n'-2+3,0.0\n'+x,1.0\n-1.5,2.0\n-,3.0\n007,4.0\n\"a,b\",5.0\n";
    assert_eq!(fs::read_to_string(path).unwrap(), expected);
}

#[test]
fn each_format_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    for (name, start) in
        [("a.csv", &b"id,"[..]), ("a.TSV", b"id\t"), ("a.csv.gz", b"\x1f\x8b"), ("a.parquet", b"PAR1")]
    {
        let path = folder.path().join(name);
        let mut writer =
            TableWriter::new(&Destination::new(&path, KIND, &[]).unwrap(), ["id", "value"]).unwrap();
        writer.write(&[Field::text(["007"]), Field::Wide(vec![0.1])]).unwrap();
        writer.write(&[Field::text(["b"]), Field::Wide(vec![-2.0])]).unwrap();
        writer.finish().unwrap();
        assert!(fs::read(&path).unwrap().starts_with(start), "{name}");
        let chunk =
            read_file(&path, &Reading::default(), &[("id", Want::Ids), ("value", Want::Any)]).unwrap();
        assert_eq!([shown(&chunk, 0), shown(&chunk, 1)], ["'007' 'b'", "0.1 -2"], "{name}");
    }
}

#[test]
fn an_unfinished_table_leaves_the_earlier_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    fs::write(&path, "id\nearlier\n").unwrap();
    let mut writer = TableWriter::new(&Destination::new(&path, KIND, &[]).unwrap(), ["id"]).unwrap();
    writer.write(&[Field::text(["a"])]).unwrap();
    drop(writer);
    assert_eq!(fs::read_to_string(path).unwrap(), "id\nearlier\n");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn an_input_is_refused_as_output_under_any_name() {
    let folder = tempfile::tempdir().unwrap();
    let (input, link) = (folder.path().join("in.csv"), folder.path().join("link.csv"));
    fs::write(&input, "a").unwrap();
    fs::hard_link(&input, &link).unwrap();
    for output in [&link, &folder.path().join(".").join("in.csv")] {
        assert_mentions(Destination::new(output, KIND, &[&input]).unwrap_err(), &["write to another"]);
    }
    let nowhere = folder.path().join("missing/out.csv");
    assert_mentions(Destination::new(&nowhere, KIND, &[]).unwrap_err(), &["missing/out.csv"]);
}
