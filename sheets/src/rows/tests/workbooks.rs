use rust_xlsxwriter::{Format, Workbook, Worksheet};

use super::*;

fn workbook(fill: impl FnOnce(&mut Worksheet)) -> File {
    let mut workbook = Workbook::new();
    fill(workbook.add_worksheet().write_row(0, 0, ["a", "b"]).unwrap());
    file("rows.xlsx", workbook.save_to_buffer().unwrap())
}

#[test]
fn a_text_column_gets_what_the_sheet_shows_and_any_other_the_value() {
    let shown = workbook(|sheet| {
        for (row, (value, format)) in (1..).zip([(42.0, "0000"), (0.25, "0.0%"), (42.0, "#,##0.00"), (7.0, "000")]) {
            sheet.write_row_with_format(row, 0, [value; 2], &Format::new().set_num_format(format)).unwrap();
        }
        sheet.write_with_format(5, 0, 45352, &Format::new().set_num_format("yyyy-mm")).unwrap();
    });
    shown
        .load("a b:numeric")
        .is(&["0042|42", "25.0%|0.25", "42|42", "007|7", "2024-03|"], &["shown_text", "mixed_percent?"]);
}

#[test]
fn dates_that_a_spreadsheet_has_half_swapped_get_a_warning() {
    let dates = |serial: u32, text: &'static str| {
        let dates = workbook(|sheet| {
            sheet.write_with_format(1, 0, serial, &Format::new().set_num_format("yyyy-mm-dd")).unwrap();
            sheet.write(2, 0, text).unwrap();
        });
        dates.load("a:date b").warnings.into_iter().map(|warning| warning.code).collect::<Vec<_>>()
    };
    assert_eq!(dates(45385, "25/04/2024"), ["swapped_dates"]);
    assert!(dates(45402, "25/04/2024").is_empty() && dates(45385, "2024-04-25").is_empty());
}

#[test]
fn an_amount_that_is_merged_over_rows_is_asked_about() {
    let merged = workbook(|sheet| {
        sheet.merge_range(1, 1, 2, 1, "", &Format::new()).unwrap();
        sheet.write(1, 1, 90).unwrap().write_column(1, 0, ["x", "y"]).unwrap();
    });
    merged.load("a b:money").is(&["x|90", "y|90"], &["merged_amount?"]);
    merged.load("a b").is(&["x|90", "y|90"], &[]);
}

fn formatted(cells: &[(f64, &str)]) -> File {
    workbook(|sheet| {
        for (row, (value, format)) in (1..).zip(cells) {
            sheet.write_with_format(row, 0, *value, &Format::new().set_num_format(*format)).unwrap();
        }
    })
}

#[test]
fn what_a_number_format_says_belongs_to_its_cell() {
    let amounts = formatted(&[(5.0, "\"$\"0.00"), (6.0, "[$€-407]0.00"), (7.0, "[$$-409]0.00")]);
    assert_eq!(amounts.load("a:money").rows, ["5", "!mixed_currency", "7"]);
    assert_eq!(formatted(&[(5.0, "0\" Dr\""), (6.0, "0\" Cr\"")]).load("a:money").rows, ["5", "!mixed_unit"]);
    assert_eq!(formatted(&[(5.0, "0\" kg\""), (6.0, "0\" kg\"")]).load("a:money").rows, ["5", "6"]);
    assert_eq!(formatted(&[(4.1, "0.00"), (45352.0, "d-mmm")]).load("a").rows, ["4.10", "!code_as_date"]);
    let edited = formatted(&[(4.1, "0.00"), (45352.0, "d-mmm")]).edited(3, 1, "x");
    assert_eq!(edited.load("a b").rows, ["4.10|", "!code_as_date|x"]);
}

#[test]
fn a_formula_that_sums_its_column_makes_a_total_whatever_its_label() {
    let sums = workbook(|sheet| {
        sheet.write_column(1, 0, ["x", "y", "Both", "z"]).unwrap().write_column(1, 1, [2, 3]).unwrap();
        sheet.write_formula(3, 1, rust_xlsxwriter::Formula::new("SUM(B2:B3)").set_result("5")).unwrap();
        sheet.write(4, 1, 4).unwrap();
    });
    assert_eq!(sums.load("a b:int4").rows, ["x|2", "y|3", "!totals_row", "z|4"]);
}

#[test]
fn a_formula_in_the_first_row_or_one_that_small_numbers_happen_to_give_makes_no_total() {
    let formulas = workbook(|sheet| {
        let formula = |result| rust_xlsxwriter::Formula::new("C1").set_result(result);
        sheet.write_column(1, 0, ["sum", "y", "z"]).unwrap().write(2, 1, 2).unwrap();
        sheet.write_formula(1, 1, formula("1")).unwrap().write_formula(3, 1, formula("3")).unwrap();
    });
    assert_eq!(formulas.load("a b:int4").rows, ["sum|1", "y|2", "z|3"]);
}

#[test]
fn a_link_whose_target_is_wanted_is_asked_about() {
    let links = workbook(|sheet| _ = sheet.write_url_with_text(1, 0, "https://example.com/1", "Open").unwrap());
    links.load("a b").is(&["Open|"], &["links"]);
    links.with("url b", json!({ "headers": { "a": "url" } })).is(&["Open|"], &["links?"]);
}
