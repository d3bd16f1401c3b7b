//! Makes the benchmark's workbook, and reads one with calamine alone.

use anyhow::Result;
use calamine::{Reader, Xlsx, open_workbook};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

/// Numbers, dates and booleans become cells of their type, and text goes to the shared strings, as in Excel.
pub fn from_csv(csv: &str, xlsx: &str) -> Result<()> {
    let (mut rows, mut workbook) = (csv::Reader::from_path(csv)?, Workbook::new());
    let (sheet, date) = (workbook.add_worksheet_with_low_memory()?, Format::new().set_num_format("yyyy-mm-dd"));
    let headers = rows.headers()?.clone();
    sheet.write_row(0, 0, &headers)?;
    for (row, record) in (1..).zip(rows.records()) {
        for ((column, text), header) in (0..).zip(&record?).zip(&headers) {
            match header {
                "quantity" | "price" => sheet.write(row, column, text.parse::<f64>()?)?,
                "ordered_on" => sheet.write_with_format(row, column, ExcelDateTime::parse_from_str(text)?, &date)?,
                "paid" => sheet.write(row, column, text == "true")?,
                _ => sheet.write(row, column, text)?,
            };
        }
    }
    Ok(workbook.save(xlsx)?)
}

pub fn count_cells(xlsx: &str) -> Result<u64> {
    let mut workbook: Xlsx<_> = open_workbook(xlsx)?;
    let sheet = workbook.sheet_names().remove(0);
    let (mut cells, mut count) = (workbook.worksheet_cells_reader(&sheet)?, 0);
    while cells.next_cell()?.is_some() {
        count += 1;
    }
    Ok(count)
}
