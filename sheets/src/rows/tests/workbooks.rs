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
    shown.load("a b:numeric").is(&["0042|42", "25.0%|0.25", "42|42", "007|7", "2024-03|"], &["shown_text"]);
}

#[test]
fn dates_that_a_spreadsheet_has_half_swapped_get_a_warning() {
    let dates = |serial: u32, text: &'static str| {
        let dates = workbook(|sheet| {
            sheet.write_with_format(1, 0, serial, &Format::new().set_num_format("yyyy-mm-dd")).unwrap();
            sheet.write(2, 0, text).unwrap();
        });
        dates.load("a:date b").warnings.iter().map(|warning| warning.code).collect::<Vec<_>>()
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
