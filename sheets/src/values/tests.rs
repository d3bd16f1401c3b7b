use chrono::{NaiveTime, TimeDelta};

use super::*;
use crate::problem::Field;
use crate::read::{Cell, ReadError};

const MONEY: ColumnType = ColumnType::Numeric(Some((10, 2)));
const ANY_NUMBER: ColumnType = ColumnType::Numeric(None);
const INTEGER: ColumnType = ColumnType::Integer { bits: 32 };
const TEXT: ColumnType = ColumnType::Text { max: None, padded: false };

/// Reads a column as an import does. A fault is `!` and its code.
fn read_with(column_type: &ColumnType, options: &ValueOptions, cells: &[Cell<'_>]) -> Result<Vec<String>, ReadError> {
    let mut reader = ColumnReader::new(column_type.clone(), options);
    let mut values = Vec::new();
    for cell in cells {
        let mut value = String::new();
        let mut reading = reader.read(*cell, &mut value);
        if reading == Reading::Unsettled {
            (2..).zip(cells).for_each(|(row, cell)| reader.survey(row, *cell));
            if let Some(question) = settle([(&Field::new("v"), &mut reader)], LonePoint::Decimal).pop() {
                return Err(ReadError::asked(question));
            }
            reading = reader.read(*cell, &mut value);
        }
        values.push(match reading {
            Reading::Value => value,
            Reading::Fault(fault) => format!("!{}", fault.code()),
            other => format!("{other:?}"),
        });
    }
    Ok(values)
}

fn column(column_type: ColumnType, texts: &[&str]) -> Result<Vec<String>, ReadError> {
    read_with(&column_type, &ValueOptions::default(), &texts.iter().map(|text| Cell::Text(text)).collect::<Vec<_>>())
}

#[track_caller]
fn cells(column_type: ColumnType, cases: &[(Cell<'_>, &str)]) {
    for (cell, expected) in cases {
        assert_eq!(read_with(&column_type, &ValueOptions::default(), &[*cell]).unwrap(), [*expected], "{cell:?}");
    }
}

#[track_caller]
fn texts(column_type: ColumnType, cases: &[(&str, &str)]) {
    cells(column_type, &cases.iter().map(|(text, expected)| (Cell::Text(text), *expected)).collect::<Vec<_>>());
}

fn number(value: f64) -> Cell<'static> {
    Cell::Number { value, computed: false }
}

#[test]
fn a_broken_cell_fails_in_a_column_of_any_type() {
    for column_type in [TEXT, INTEGER, ColumnType::Date, ColumnType::Time(6), ColumnType::Boolean, ColumnType::Other] {
        let nul = (Cell::Text("1\0"), "!nul_character");
        cells(column_type, &[(Cell::Error("#N/A"), "!error_cell"), (Cell::Unsaved, "!formula_without_value"), nul]);
    }
}

#[test]
fn text_stays_as_typed_and_a_number_cell_is_its_plain_digits() {
    texts(TEXT, &[("NA", "NA"), ("null", "null"), ("007", "007")]);
    cells(TEXT, &[(number(1.38e10), "13800000000"), (number(1e-7), "0.0000001"), (Cell::Bool(true), "true")]);
    cells(TEXT, &[(number(999_999_999_999_999.0), "999999999999999"), (number(1e15), "!digits_lost")]);
    texts(ColumnType::Text { max: Some(2), padded: false }, &[("汉字", "汉字"), ("abc", "!too_long")]);
}

#[test]
fn numbers_are_read_as_people_type_them() {
    texts(INTEGER, &[("12.0", "12"), ("1e3", "1000"), ("－１２", "-12"), ("1,250", "1250"), ("1 000", "1000")]);
    texts(INTEGER, &[("12.5", "!not_an_integer"), ("2147483648", "!out_of_range"), ("-", "!not_an_integer")]);
    texts(MONEY, &[("$1,234.50", "1234.5"), ("1.234,5 €", "1234.5"), ("-¥3", "-3"), ("12,34,567.8", "1234567.8")]);
    texts(MONEY, &[("1.005", "!too_many_decimals"), ("1e8", "!out_of_range"), ("1,2,3", "!not_a_number")]);
    texts(MONEY, &[("-0", "0"), ("-0.00", "0")]);
    texts(
        ColumnType::Double,
        &[("-0", "-0"), ("-0.0", "-0"), ("NaN", "NaN"), ("nan", "!not_a_number"), ("1e999", "!out_of_range")],
    );
    assert_eq!(column(MONEY, &["$1", "2", "€3"]).unwrap(), ["1", "2", "!mixed_currency"]);
}

#[test]
fn amounts_are_read_as_accountants_write_them() {
    texts(MONEY, &[("(12.50)", "-12.5"), ("12,50-", "-12.5"), ("$ (1,234.50)", "-1234.5"), ("($3)", "-3")]);
    texts(MONEY, &[("1,5 EUR", "1.5"), ("CHF 1'234.50", "1234.5"), ("Rs. 1,23,456.50", "123456.5"), ("–5", "-5")]);
    texts(MONEY, &["(-1)", "-1-", "-", "(1", "1 KGS", "$1 EUR"].map(|text| (text, "!not_a_number")));
    assert_eq!(column(MONEY, &["1 JPY", "1 CNY"]).unwrap(), ["1", "!mixed_currency"]);
    texts(ColumnType::Money { scale: 2, comma: true }, &[("$1,234.50", "1234,5"), ("1.0051", "!too_many_decimals")]);
}

#[test]
fn a_whole_number_that_a_spreadsheet_cut_short_fails() {
    let cases = [("1.38001E+17", "!digits_lost"), ("1,38E+11", "!digits_lost"), ("1.5E+10", "15000000000")];
    texts(ColumnType::Integer { bits: 64 }, &cases);
    texts(ColumnType::Double, &[("1.38E+11", "138000000000"), ("-inf", "-Infinity")]);
}

#[test]
fn dates_times_and_truth_are_read_in_the_words_of_other_locales() {
    let days = [
        "31 déc. 2024",
        "31. Dez 2024",
        "Tuesday, December 31, 2024",
        "mardi 31 décembre 2024",
        "Dec 31st, 2024",
        "令和6年12月31日",
        "2024年12月31日（火）",
        "2024年12月31日 星期二",
        "2024년 12월 31일",
    ];
    texts(ColumnType::Date, &days.map(|text| (text, "2024-12-31")));
    texts(
        ColumnType::Date,
        &[("1er MÄRZ 2024", "2024-03-01"), ("Mar 1 2024", "2024-03-01"), ("1 jui 2024", "!not_a_date")],
    );
    let times = ["2 PM", "2:00 p.m.", "14h00", "14:00 Uhr", "午後2:00", "14時00分"];
    texts(ColumnType::Time(0), &times.map(|text| (text, "14:00:00")));
    texts(ColumnType::Time(6), &["14", "14h00.5", "12:34.5", "0:30 PM"].map(|text| (text, "!not_a_time")));
    texts(ColumnType::TimestampTz(0), &[("Wed, 31 Jan 2024 14:30:00 GMT", "2024-01-31 14:30:00+00")]);
    texts(ColumnType::Timestamp(0), &[("Jan 31, 2024 at 2:30 PM", "2024-01-31 14:30:00")]);
    texts(ColumnType::Boolean, &[("WAHR", "true"), ("FAUX", "false"), ("off", "false"), ("1.0", "true")]);
    cells(ColumnType::Interval, &[(number(0.5), "!invalid_value"), (Cell::Duration(TimeDelta::hours(36)), "36:00:00")]);
}

#[test]
fn a_number_cell_has_fifteen_digits_and_only_a_computed_one_is_rounded() {
    cells(MONEY, &[(number(0.1 + 0.2), "0.3"), (number(1.005), "!too_many_decimals")]);
    cells(ColumnType::Integer { bits: 64 }, &[(number(1.2e17), "!digits_lost")]);
    let (mut reader, mut out) = (ColumnReader::new(MONEY, &ValueOptions::default()), String::new());
    for value in [1.005, -9.999, 2.5] {
        assert_eq!(reader.read(Cell::Number { value, computed: true }, &mut out), Reading::Value);
        out.push_str(if reader.remarks() == [Remark::RoundedResult] { "~ " } else { " " });
    }
    assert_eq!(out, "1.01~ -10~ 2.5 ");
    let computed = |value| Cell::Number { value, computed: true };
    cells(MONEY, &[(computed(0.0001), "!too_many_decimals"), (computed(0.125), "!too_many_decimals")]);
    cells(
        ColumnType::Integer { bits: 32 },
        &[(computed(2.9999999999999996), "3"), (computed(200.5), "!not_an_integer")],
    );
}

#[test]
fn one_value_settles_the_decimal_mark_of_its_whole_column() {
    assert_eq!(column(ANY_NUMBER, &["1,234", "1.234", "2,5"]).unwrap(), ["1.234", "1234", "2.5"]);
    assert_eq!(column(ANY_NUMBER, &["1,234", "1.234", "2.5"]).unwrap(), ["1234", "1.234", "2.5"]);
    assert_eq!(column(ANY_NUMBER, &["1.250", "3"]).unwrap(), ["1.25", "3"]);
    assert_eq!(column(MONEY, &["1.250", "3.5"]).unwrap(), ["1.25", "3.5"]);
}

#[test]
fn a_mark_that_keeps_two_meanings_names_the_option() {
    let cases = [(ANY_NUMBER, "1,234"), (INTEGER, "1,000"), (INTEGER, "1.000"), (MONEY, "1.250")];
    for (column_type, text) in cases {
        let message = column(column_type, &["7", text]).unwrap_err().to_string();
        assert!(message.contains(&format!("\"{text}\" in row 3")) && message.contains("--decimal"), "{message}");
    }
    assert!(column(ANY_NUMBER, &["1.5", "1.234", "2,5"]).is_err());
    let comma = ValueOptions { decimal: Some(DecimalMark::Comma), ..ValueOptions::default() };
    assert_eq!(read_with(&INTEGER, &comma, &[Cell::Text("1.000"), Cell::Decimal("1.000")]).unwrap(), ["1000", "1"]);
}

#[test]
fn every_spelling_of_a_date_gives_the_same_day() {
    let spellings = ["2024-01-31", "2024/1/31", "2024.1.31", "20240131", "2024年1月31日", "31 Jan 2024", "1/31/2024"];
    for text in spellings.into_iter().chain(["31.01.2024", "January 31, 2024", "2024-01-31 00:00", "２０２４/１/３１"])
    {
        texts(ColumnType::Date, &[(text, "2024-01-31")]);
    }
    let (in_1900, in_1904) = (Cell::from_serial(45322.0, false), Cell::from_serial(43860.0, true));
    cells(ColumnType::Date, &[in_1900, in_1904, number(20_240_131.0)].map(|cell| (cell, "2024-01-31")));
}

#[test]
fn what_is_no_whole_date_fails() {
    texts(ColumnType::Date, &["2023-02-29", "31/1/4", "today", "2024-01"].map(|text| (text, "!not_a_date")));
    texts(ColumnType::Date, &[("2024-01-31 08:00", "!date_has_time")]);
    let serials = [Cell::from_serial(0.0, false), Cell::from_serial(60.0, false), number(45322.0)];
    cells(ColumnType::Date, &serials.map(|cell| (cell, "!not_a_date")));
}

#[test]
fn day_and_month_are_settled_for_the_whole_column() {
    assert_eq!(column(ColumnType::Date, &["3/4/2024", "13/4/2024"]).unwrap(), ["2024-04-03", "2024-04-13"]);
    assert_eq!(column(ColumnType::Date, &["3/4/2024", "4/13/2024"]).unwrap(), ["2024-03-04", "2024-04-13"]);
    for doubtful in [["3/4/2024", "5/6/2024"], ["13/4/2024", "4/13/2024"]] {
        assert!(column(ColumnType::Date, &doubtful).unwrap_err().to_string().contains("--date-order"));
    }
    let mdy = ValueOptions { date_order: Some(DateOrder::Mdy), ..ValueOptions::default() };
    let dates = [Cell::Text("3/4/2024"), Cell::Text("13/4/2024")];
    assert_eq!(read_with(&ColumnType::Date, &mdy, &dates).unwrap(), ["2024-03-04", "!not_a_date"]);
}

#[test]
fn times_are_never_rounded_or_moved_in_silence() {
    texts(ColumnType::Time(0), &[("2:30 PM", "14:30:00"), ("下午2点30分", "14:30:00"), ("1:02:03.5", "!too_precise")]);
    let elapsed = (Cell::Duration(TimeDelta::hours(25)), "!not_a_time");
    cells(ColumnType::Time(6), &[(number(0.75), "18:00:00"), (Cell::Time(NaiveTime::MIN), "00:00:00"), elapsed]);
    texts(ColumnType::Timestamp(6), &[("2024-01-31T09:00Z", "!unexpected_offset")]);
    let shanghai = ValueOptions { time_zone: Some("Asia/Shanghai".into()), ..ValueOptions::default() };
    let moments = [Cell::Text("2024-01-31 9:00"), Cell::Text("2024-01-01T01:00:00.25+02:00")];
    let read = read_with(&ColumnType::TimestampTz(6), &shanghai, &moments).unwrap();
    assert_eq!(read, ["2024-01-31 09:00:00 Asia/Shanghai", "2023-12-31 23:00:00.25+00"]);
}

#[test]
fn booleans_labels_and_arrays_get_the_spelling_of_their_type() {
    texts(ColumnType::Boolean, &[("YES", "true"), ("否", "false"), ("F", "false"), ("2", "!not_a_boolean")]);
    cells(ColumnType::Boolean, &[(number(1.0), "true"), (Cell::Bool(false), "false")]);
    let labels = ColumnType::new("state", -1, &["Open", "ab", "AB"].map(String::from));
    texts(labels, &[("OPEN", "Open"), ("AB", "AB"), ("Ab", "!not_allowed")]);
    texts(ColumnType::Array, &[(r#"[1, null, "a\"b"]"#, r#"{"1",NULL,"a\"b"}"#), ("[0:0]={1}", "[0:0]={1}")]);
}

#[test]
fn a_value_that_its_column_settled_can_be_spelt_to_stand_alone() {
    let options =
        ValueOptions { date_order: Some(DateOrder::Mdy), decimal: Some(DecimalMark::Comma), ..ValueOptions::default() };
    let spell = |column_type, text| ColumnReader::new(column_type, &options).spell_out(text);
    assert_eq!(spell(ANY_NUMBER, "1.234 €").as_deref(), Some("1234 €"));
    assert_eq!(spell(ANY_NUMBER, "1,234").as_deref(), Some("1,2340"));
    assert_eq!(spell(ColumnType::Timestamp(6), "3/4/2024 9:00").as_deref(), Some("2024-03-04 9:00"));
    assert_eq!(spell(ANY_NUMBER, "2,5"), None);
    let point = ValueOptions { decimal: Some(DecimalMark::Point), ..ValueOptions::default() };
    assert_eq!(
        ["1.250", "1.005"].map(|text| ColumnReader::new(MONEY, &point).spell_out(text)),
        [Some("1.2500".into()), None]
    );
    assert_eq!(ColumnReader::new(ANY_NUMBER, &options).spell_number(number(-1.234)).as_deref(), Some("-1,2340"));
}
