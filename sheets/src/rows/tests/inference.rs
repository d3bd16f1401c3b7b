use super::*;
use crate::infer::{Inferred, infer};

fn inferred(text: &str) -> Inferred {
    infer(file("rows.tsv", text).input(json!({}))).unwrap()
}

#[test]
fn a_column_gets_the_narrowest_type_that_loses_nothing() {
    for (expected, columns) in [
        ("boolean", &[["true", ""], ["Y", "n"]][..]),
        ("bigint", &[["0", "1"], ["-5", "20240131"], ["1,234,567", "1"]]),
        ("numeric", &[["1", "2.50"], ["9223372036854775808", "1"], ["1,5", "2.000,25"], ["1e-05", "0.5"]]),
        ("date", &[["2024-01-31", "1 Feb 2024"], ["13/01/2024", "02/01/2024"], ["1/13/17", "2/1/17"]]),
        ("timestamp", &[["2024-01-31", "2024-01-31 08:00"]]),
        ("timestamptz", &[["2024-01-31T08:00Z", "2024-01-31 08:00+02"]]),
        ("uuid", &[["0b0e7c4e-6f0f-4c5e-9d57-2f4e1c3a9b10", ""]]),
        ("jsonb", &[["{}", "[1]"]]),
        (
            "text",
            &[
                ["1", "007"],
                ["+44", "1"],
                ["12E3", "1"],
                ["N", "N"],
                ["$5", "$6"],
                ["5%", "6%"],
                ["", ""],
                ["{a}", "{}"],
            ],
        ),
        (
            "text",
            &[["2024-01-31T08:00Z", "2024-01-31 08:00"], ["2024-01-31 08:00:00.1234567", ""], ["1.2.10", "1.2.11"]],
        ),
    ] {
        for [first, second] in columns {
            let found = inferred(&format!("n\tv\n1\t{first}\n2\t{second}\n"));
            assert_eq!(found.columns[1].column_type.sql(), expected, "{first} and {second}");
        }
    }
}

#[test]
fn a_few_commas_among_whole_numbers_may_be_lists() {
    assert_eq!(inferred("n\tv\n1\t2\n2\t0\n3\t2,2\n").columns[1].column_type.sql(), "text");
}

#[test]
fn a_column_with_two_meanings_is_text_and_names_the_option() {
    let found = inferred("a\tb\n03/04/2024\t1,234\n");
    assert!(found.columns.iter().all(|column| column.column_type.sql() == "text"));
    assert_eq!(
        found.warnings.iter().map(|warning| warning.option.unwrap()).collect::<Vec<_>>(),
        ["decimal", "date_order"]
    );
}

#[test]
fn names_are_snake_case_and_every_header_finds_its_own() {
    let found = inferred("\tOrder No.\tcreatedAt\t2024\txmin\tTag\tTag\t%\t价格（元）\n0\ta\tb\tc\td\te\tf\tg\th\n");
    let names: Vec<&str> = found.columns.iter().map(|column| column.name.as_str()).collect();
    assert_eq!(names, ["order_no", "created_at", "_2024", "xmin_", "tag", "tag_2", "column_h", "价格_元"]);
    assert_eq!(found.options.headers, [("G".to_owned(), "tag_2".to_owned())]);
}

#[test]
fn the_key_is_a_column_with_a_value_of_its_own_in_every_row() {
    assert_eq!(inferred("city\tshop_id\tsku\nYork\t1\ta\nBath\t1\tb\n").key, Some(2));
    assert_eq!(inferred("city\tid\nYork\t1\nYork\t\n").key, None);
}

fn names(text: &str) -> Result<Vec<String>, String> {
    match infer(csv(text).input(json!({}))) {
        Ok(found) => Ok(found.columns.into_iter().map(|column| column.name).collect()),
        Err(ReadError::Refused(refusal)) => Err(refusal.notice.code.into()),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn the_header_is_the_last_row_of_labels_and_never_the_fullest_row() {
    let late = format!("site,depth,\n{}Bath,2,see the log\n", "York,1,\n".repeat(50));
    assert_eq!(names(&late).unwrap(), ["site", "depth"]);
    assert_eq!(names("Bank:,North,Currency:,EUR\n\nday,amount\n2024-01-31,5\n").unwrap(), ["day", "amount"]);
    assert_eq!(names("country,2022,2023\nChad,1.5,2.5\n").unwrap(), ["country", "_2022", "_2023"]);
    assert_eq!(names("amount\n5円\n-6円\n").unwrap(), ["amount"]);
}

#[test]
fn a_first_row_that_may_be_data_is_asked_about() {
    assert_eq!(names("1,York,2.5\n2,Bath,3.5\n"), Err("unclear_header".into()));
    assert_eq!(names("number\ntbd\n102\n103\n"), Err("rows_above_header".into()));
}

#[test]
fn marks_come_out_only_of_a_column_that_proves_to_be_numbers() {
    for codes in
        [["192.168.100.200", "172.116.254.100"], ["123.456.789", "987.654.321"], ["100,200,300", "400,500,600"]]
    {
        let found = inferred(&format!("n\tv\n1\t{}\n2\t{}\n", codes[0], codes[1]));
        assert_eq!(found.columns[1].column_type.sql(), "text", "{codes:?}");
    }
    assert!(inferred("n\tv\n1\t5\n2\tn/a\n").warnings[0].sentence().english().contains("--null 'n/a'"));
}

#[test]
fn a_header_is_ignored_in_any_spelling_as_in_an_import() {
    let inferred = infer(csv("id,Note\n1,x\n").input(json!({ "ignore": "note" }))).unwrap();
    assert_eq!(inferred.columns.len(), 1);
}
