//! Files as people save them give the clean file's values, or a message that names the cause.

use std::io::Write;
use std::sync::Arc;

use arrow_array::types::{Float32Type, Int32Type};
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, DictionaryArray, Int64Array, ListArray, RecordBatch, StringArray,
};
use sidelight::Error;
use sidelight_cli::files::{Case, Decimal, Reading, Want};

use super::support::{assert_mentions, read, shown};

const CLEAN: &str = "id,size,colour\n007,1.5,red\n008,-1234.25,\"red, dark\"\n010,,NA\n";

fn whole(content: impl AsRef<[u8]>, reading: &Reading) -> Result<String, Error> {
    let chunk = read(content, reading, &[("id", Want::Ids), ("size", Want::Any), ("colour", Want::Any)])?;
    Ok([0, 1, 2].map(|position| shown(&chunk, position)).join(" | "))
}

/// Column `a` of a file with these cells.
fn column(cells: &str, want: Want, reading: &Reading) -> Result<String, Error> {
    let rows: String = cells.split('|').map(|cell| format!("1,\"{cell}\"\n")).collect();
    Ok(shown(&read(format!("n,a\n{rows}"), reading, &[("a", want)])?, 0))
}

fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_values() {
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect();
    let variants: Vec<Vec<u8>> = vec![
        CLEAN.into(),
        gzipped(CLEAN),
        [gzipped(&CLEAN[..20]), gzipped(&CLEAN[20..])].concat(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', "\n\n  \n,,\n").into(),
        CLEAN.replace('\n', ",\n").into(),
        format!("Sales by shop, 2024\nExported:,today\n\n{CLEAN}").into(),
        format!("Sales,,\nwho,what,what\n{CLEAN}").into(),
        CLEAN.replace("id,size,colour", " ID ,Size,COLOUR ").into(),
        "id, size, colour\n007, 1.5, red\n008, -1234.25, \"red, dark\"\n010, ?, null\n".into(),
        "id\tsize\tcolour\n007\t15e-1\tred\n008\t−1,234.25\tred, dark\n010\tN/A\t\n".into(),
        "sep=;\nid;size;colour\n007;1,5;red\n008;-1.234,25;red, dark\n010;NaN;N/A\n".into(),
        "colour|id|size\nred|007|1,5\nred, dark|008|-1\u{a0}234,25\n?|010|None\n".into(),
    ];
    for content in variants {
        let found = whole(&content, &Reading::default()).unwrap_or_else(|error| error.to_string());
        let context = String::from_utf8_lossy(&content);
        assert_eq!(found, "'007' '008' '010' | 1.5 -1234.25 _ | 'red' 'red, dark' _", "{context}");
    }
}

#[test]
fn a_faulty_file_gets_its_line_and_cause() {
    let cases: [(Vec<u8>, &[&str]); 14] = [
        (
            CLEAN.replace("1.5", "big").into(),
            &["line 2", "\"size\"", "\"big\" is not a number", "--categorical"],
        ),
        (
            format!("Title\r\n\r\n{}", CLEAN.replace("red, ", "a\nb").replace(",,", ",x,")).into(),
            &["line 7", "\"x\""],
        ),
        (CLEAN.replace('\n', "\r").replace(",,", ",inf,").into(), &["line 4", "infinite"]),
        (CLEAN.replace("1.5", "1.5 kg").into(), &["line 2", "1.5 kg"]),
        (CLEAN.replace("1.5", "1,5").into(), &["line 2", "4 cells", "3 names"]),
        (CLEAN.replace(",,NA", "").into(), &["line 4", "1 cell "]),
        (CLEAN.replace("NA", "\"NA").into(), &["line 4", "quotation mark"]),
        ("id,size,colour\n1,1,\"red\n2,2,blue\n3,3,\"green\n".into(), &["line 2", "quotation mark"]),
        (format!("{CLEAN}Total,-1232.75,\n").into(), &["line 5", "sum up"]),
        (CLEAN.replace("colour", "size").into(), &["columns 2 and 3", "both named"]),
        (CLEAN.replace("size", "weight").into(), &["no column \"size\"", "\"weight\""]),
        ("1,2,3\n4,5,6\n".into(), &["line 1", "add a header"]),
        (gzipped(CLEAN)[..40].into(), &["gzip", "cut short"]),
        (b"id,size,colour\n1,2,r\xe9d\n".into(), &["line 2", "not UTF-8", "--encoding"]),
    ];
    for (content, parts) in cases {
        assert_mentions(whole(content, &Reading::default()).unwrap_err(), parts);
    }
    assert_mentions(whole("\n\n", &Reading::default()).unwrap_err(), &["table.csv", "empty"]);
    assert_mentions(whole("id,size,colour\n", &Reading::default()).unwrap_err(), &["no rows"]);
    assert_mentions(whole(b"PK\x03\x04", &Reading::default()).unwrap_err(), &["spreadsheet"]);
}

#[test]
fn what_is_ambiguous_needs_a_flag() {
    let thousands = "id;size;colour\n1;1.234;a\n2;12;b\n";
    assert_mentions(whole(thousands, &Reading::default()).unwrap_err(), &["line 2", "1234", "--decimal"]);
    for (decimal, sizes) in [(Decimal::Point, "1.234 12"), (Decimal::Comma, "1234 12")] {
        assert_mentions(
            whole(thousands, &Reading { decimal: Some(decimal), ..Reading::default() }).unwrap(),
            &[sizes],
        );
    }
    let plain = Reading::default();
    assert_mentions(column("1,234|5", Want::Any, &plain).unwrap_err(), &["--decimal"]);
    assert_mentions(column("1.5|2.5|3,5", Want::Any, &plain).unwrap_err(), &["line 4", "decimal point"]);

    assert_mentions(column("01/02/1970", Want::Any, &plain).unwrap_err(), &["--date-format %d/%m/%Y"]);
    assert_mentions(column("01/02/70", Want::Numbers, &plain).unwrap_err(), &["--date-format"]);
    let ten_days = (1..11).map(|day| format!("{day}/02/70")).collect::<Vec<_>>().join("|");
    assert_mentions(column(&ten_days, Want::Any, &plain).unwrap_err(), &["--date-format"]);
    // As in a data frame, a few odd dates are levels, and so are seasons.
    assert_eq!(column("1/2/3|4/5/6", Want::Any, &plain).unwrap(), "'1/2/3' '4/5/6'");
    assert_eq!(
        column("2010-11|2011-12|2012-13", Want::Any, &plain).unwrap(),
        "'2010-11' '2011-12' '2012-13'"
    );
    let day_first = Reading { date_format: Some("%d/%m/%y".into()), ..Reading::default() };
    assert_eq!(column("01/02/70", Want::Any, &day_first).unwrap(), "31");

    assert_mentions(column("yes|no|yes|Yes", Want::Label, &plain).unwrap_err(), &["line 5", "--case"]);
    let with =
        |case| column("Yes|no|yes| yes ", Want::Label, &Reading { case: Some(case), ..Reading::default() });
    assert_eq!(with(Case::Sensitive).unwrap(), "'Yes' 'no' 'yes' 'yes'");
    assert_eq!(with(Case::Insensitive).unwrap().to_lowercase(), "'yes' 'no' 'yes' 'yes'");

    let latin = Reading { encoding: Some(encoding_rs::WINDOWS_1252), ..Reading::default() };
    assert_mentions(whole(b"id,size,colour\n1,2,r\xe9d\n", &latin).unwrap(), &["'réd'"]);
}

#[test]
fn a_column_is_read_as_what_it_holds() {
    let known = Want::Categories(["Red".to_owned(), "7".to_owned(), "ré".to_owned()].into());
    for (cells, want, expected) in [
        ("TRUE|false|", Want::Any, "1 0 _"),
        ("1970-01-03|1970-01-01T12:00:00Z|1970-01-02 06:00+06:00", Want::Any, "2 0.5 1.25"),
        ("1970-01-02 06:00+06:00", Want::Numbers, "1"),
        ("01/02/70|13/01/70", Want::Numbers, "31 12"),
        ("01/02/1970|13/01/1970", Want::Any, "31 12"),
        ("2/1/1970 6:00 PM|1/13/1970", Want::Numbers, "31.75 12"),
        ("3 Jan 1970", Want::Any, "2"),
        ("01234|98765", Want::Any, "'01234' '98765'"),
        ("01234|98765", Want::Numbers, "1234 98765"),
        ("None|mild|Na|severe|2", Want::Any, "'None' 'mild' 'Na' 'severe' '2'"),
        ("1.0|1.10|1.1|007|NA", Want::Ids, "'1.0' '1.10' '1.1' '007' _"),
        ("NA|?", Want::Text, "'NA' '?'"),
        ("red|7.0|re\u{301}|new", known, "'Red' '7' 'ré' 'new'"),
        ("1.0|0||1", Want::Label, "'1' '0' _ '1'"),
        ("3|1|4|2|0", Want::Label, "'3' '1' '4' '2' '0'"),
        ("124|80|15|300", Want::Label, "124 80 15 300"),
        ("124|80|15|300", Want::Classes, "'124' '80' '15' '300'"),
        ("0.5|1", Want::Label, "0.5 1"),
    ] {
        assert_eq!(column(cells, want, &Reading::default()).unwrap(), expected, "{cells}");
    }
    let flags = Reading {
        categorical: vec!["a".into()],
        missing: vec!["-999".into()],
        not_missing: vec!["NA".into()],
        ..Reading::default()
    };
    assert_eq!(column("1|NA|-999", Want::Any, &flags).unwrap(), "'1' 'NA' _");
    let sentinel = Reading { missing: vec!["-999".into()], ..Reading::default() };
    assert_eq!(column("1|-999|-999.0", Want::Any, &sentinel).unwrap(), "1 _ _");
}

#[test]
fn evidence_far_down_a_file_counts() {
    let long = |head: &str, tail: &str| format!("n;a\n{}{tail}", head.repeat(40_000));
    let wanted = [("a", Want::Any)];
    let stray = read(long("1;2\n", "1;two\n"), &Reading::default(), &wanted).unwrap_err();
    assert_mentions(stray, &["line 40002", "\"two\""]);
    let late = read(long("1;pending\n", "1;2\n1;3\n"), &Reading::default(), &wanted).unwrap_err();
    assert_mentions(late, &["line 2", "--missing \"pending\""]);
    let settled = read(long("1;1.234\n", "1;0,5\n"), &Reading::default(), &wanted).unwrap();
    assert!(shown(&settled, 0).ends_with("1234 0.5"));
    let sparse = read(long("1;\n", "1;red\n"), &Reading::default(), &wanted).unwrap();
    assert!(shown(&sparse, 0).ends_with("_ 'red'"));
}

#[test]
fn a_row_is_traced_to_its_line() {
    let chunk =
        read("Title\nn,a\n1,2\n\n\n\"x\ny\",3\n4,5\n", &Reading::default(), &[("a", Want::Any)]).unwrap();
    for (row, line) in [(0, "line 3,"), (1, "line 6,"), (2, "line 8,")] {
        let error = Error::Cell { column: "\"a\"".into(), row, problem: "bad".into() };
        assert_mentions(chunk.places.locate(error), &["table.csv", line, "bad"]);
    }
}

#[test]
fn parquet_has_types_and_lists() {
    let parquet = |lists: [Option<Vec<Option<f32>>>; 3]| {
        let columns: [(&str, ArrayRef); 6] = [
            ("id", Arc::new(Int64Array::from(vec![Some(9_007_199_254_740_993), None, Some(2)]))),
            ("embedding", Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(lists))),
            ("flag", Arc::new(BooleanArray::from(vec![true, false, true]))),
            ("day", Arc::new(Date32Array::from(vec![0, 1, 31]))),
            ("zip", Arc::new(DictionaryArray::<Int32Type>::from_iter([Some("10"), None, Some("20")]))),
            ("word", Arc::new(StringArray::from(vec!["a", "b", ""]))),
        ];
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        writer.into_inner().unwrap()
    };
    let file = parquet([None, Some(vec![Some(0.5), Some(2.0)]), Some(vec![None, Some(4.0)])]);
    let wanted = [("id", Want::Ids), ("embedding,flag,day,zip,word", Want::Any), ("day", Want::Text)];
    let chunk = read(&file, &Reading::default(), &wanted).unwrap();
    let expected = [
        "'9007199254740993' _ '2'",
        "[] [0.5 2] [_ 4]",
        "1 0 1",
        "0 1 31",
        "'10' _ '20'",
        "'a' 'b' _",
        "'1970-01-01' '1970-01-02' '1970-02-01'",
    ];
    assert_eq!(std::array::from_fn(|position| shown(&chunk, position)), expected);
    assert_mentions(read(&file[..file.len() - 9], &Reading::default(), &wanted).unwrap_err(), &["Parquet"]);
    let ragged = parquet([Some(vec![Some(1.0)]), None, Some(vec![None, Some(2.0)])]);
    assert_eq!(shown(&read(&ragged, &Reading::default(), &wanted).unwrap(), 1), "[1] [] [_ 2]");
    assert_mentions(
        read(ragged, &Reading::default(), &[("embedding", Want::Numbers)]).unwrap_err(),
        &["holds lists"],
    );
}
