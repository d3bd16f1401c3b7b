//! An xlsx workbook, written row by row in constant memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};

use chrono::{NaiveDate, NaiveTime, Timelike};
use rust_xlsxwriter::{DocProperties, Format, FormatAlign, Formula, Workbook, Worksheet};

use super::cell_format::{self, CellFormat};
use super::{Destination, WriteError};
use crate::Cancellation;
use crate::read::{CONTINUED_PROPERTY, Cell, ERRORS};

/// The rows of a sheet below its header.
pub const SHEET_ROWS: u32 = 1_048_575;
const MAX_CELL_LENGTH: usize = 32_767;
const MAX_COLUMNS: usize = 16_384;
/// The rows by which the columns' widths are chosen.
const MEASURED_ROWS: u64 = 1_000;
const FITTED_ROWS: u64 = 20_000;
/// Beyond so many bytes of XML a sheet may need ZIP64, which older programs cannot open.
const LARGE_BYTES: u64 = 3 << 30;
const DAY_MILLIS: f64 = 86_400_000.0;

/// Goes on to a new sheet, under the same header, when one is full. Users' text is always a string cell.
pub struct XlsxWriter {
    file: File,
    workbook: Workbook,
    sheet: Worksheet,
    name: String,
    headers: Vec<String>,
    /// The columns that show midnight as a time.
    timed: Vec<bool>,
    /// The column whose text is wrapped.
    wrapped: Option<usize>,
    widths: Vec<usize>,
    formats: HashMap<(CellFormat, bool), Format>,
    sheet_rows: u32,
    full_sheets: u32,
    /// The current row of the sheet, where the header is 0.
    row: u32,
    rows: u64,
    bytes: u64,
    cancellation: Cancellation,
}

impl XlsxWriter {
    pub fn create(
        to: &Destination,
        name: &str,
        headers: &[String],
        cancellation: Cancellation,
    ) -> Result<Self, WriteError> {
        let mut workbook = Workbook::new();
        workbook.set_tempdir(&to.folder)?;
        let mut writer = Self {
            file: to.file.try_clone()?,
            sheet: workbook.new_worksheet_with_constant_memory()?,
            workbook,
            name: name.to_owned(),
            headers: headers.to_vec(),
            timed: vec![false; headers.len()],
            wrapped: None,
            widths: headers.iter().map(|header| cell_format::text_width(header) + 2).collect(),
            formats: HashMap::new(),
            sheet_rows: SHEET_ROWS,
            full_sheets: 0,
            row: 0,
            rows: 0,
            bytes: 0,
            cancellation,
        };
        writer.start_sheet()?;
        Ok(writer)
    }

    /// Shows the time of every date cell in this column, midnight too.
    pub fn show_time(&mut self, column: usize) {
        self.timed[column] = true;
    }

    pub(super) fn wrap(&mut self, column: usize) {
        self.wrapped = Some(column);
    }

    /// Starts the next row.
    pub fn next_row(&mut self) -> Result<(), WriteError> {
        if self.row == self.sheet_rows {
            self.end_sheet()?;
            let next = self.workbook.new_worksheet_with_constant_memory()?;
            self.workbook.push_worksheet(std::mem::replace(&mut self.sheet, next));
            self.full_sheets += 1;
            self.start_sheet()?;
        }
        self.row += 1;
        self.rows += 1;
        Ok(())
    }

    /// Writes a cell of the current row. What a number or date cell cannot hold exactly becomes text.
    pub fn cell(&mut self, column: usize, cell: Cell<'_>, marked: bool) -> Result<(), WriteError> {
        if column >= MAX_COLUMNS {
            return Err(WriteError::Workbook(message!(too_many_sheet_columns, max_columns = MAX_COLUMNS)));
        }
        let timed = self.timed.get(column) == Some(&true);
        let number = as_number(cell, timed);
        let look = match (number, cell) {
            (Some((_, look)), _) => look,
            (_, Cell::Empty) if !marked => return Ok(()),
            (_, Cell::Bool(_)) => CellFormat::Boolean,
            (_, Cell::Empty | Cell::Text("") | Cell::Error(_) | Cell::Unsaved) => CellFormat::General,
            _ if self.wrapped == Some(column) => CellFormat::Wrapped,
            _ => CellFormat::Text,
        };
        if let Some(width) = self.widths.get_mut(column) {
            // A number or date that is wider than its column shows as `####`, so those are measured in every row.
            *width = (*width).max(match cell {
                Cell::Decimal(text) => text.len(),
                _ if look.width() > 0 || self.rows > MEASURED_ROWS => look.width(),
                _ => cell_format::text_width(&cell.to_string()),
            });
        }
        let format = self.formats.entry((look, marked)).or_insert_with(|| {
            let format = look.format().set_align(FormatAlign::Top);
            if marked { cell_format::marked(format) } else { format }
        });
        let (sheet, row, place) = (&mut self.sheet, self.row, column as u16);
        self.bytes += 100;
        match (number, cell) {
            (Some((value, _)), _) => sheet.write_number_with_format(row, place, value, format)?,
            (_, Cell::Empty) => sheet.write_blank(row, place, format)?,
            (_, Cell::Bool(value)) => sheet.write_boolean_with_format(row, place, value, format)?,
            // These constants are how a spreadsheet itself holds an empty string and an error. As an empty cell or
            // as text they would be imported as something else.
            (_, Cell::Text("")) => sheet.write_formula_with_format(row, place, Formula::new("\"\""), format)?,
            (_, Cell::Error(_) | Cell::Unsaved) => {
                let error = ERRORS.into_iter().find(|known| cell == Cell::Error(known)).unwrap_or(ERRORS[0]);
                sheet.write_formula_with_format(row, place, Formula::new(error).set_result(error), format)?
            }
            _ => {
                let text = cell.to_string();
                let length = if text.len() > MAX_CELL_LENGTH { text.encode_utf16().count() } else { 0 };
                if length > MAX_CELL_LENGTH {
                    let column = self.headers.get(column).cloned().unwrap_or_default();
                    return Err(WriteError::CellTooLong { row: self.rows + 1, column, length });
                }
                // LibreOffice does not fit rows by itself. Each height stays in memory, so only the first rows get one.
                if look == CellFormat::Wrapped
                    && self.rows <= FITTED_ROWS
                    && let Some(height) = cell_format::row_height(&text)
                {
                    sheet.set_row_height(row, height)?;
                }
                // Escaping makes a character at most seven bytes.
                self.bytes += 7 * text.len() as u64;
                sheet.write_string_with_format(row, place, text, format)?
            }
        };
        Ok(())
    }

    pub fn finish(mut self) -> Result<(), WriteError> {
        self.end_sheet()?;
        self.workbook.push_worksheet(self.sheet);
        if self.full_sheets > 0 {
            self.workbook.set_properties(&DocProperties::new().set_custom_property(CONTINUED_PROPERTY, true));
        }
        let mut file = self.cancellation.guard(BufWriter::new(self.file));
        self.workbook.use_zip_large_file(self.bytes > LARGE_BYTES).set_zip_compression_level(3);
        self.workbook.save_to_writer(&mut file)?;
        Ok(file.flush()?)
    }

    fn start_sheet(&mut self) -> Result<(), WriteError> {
        let suffix = if self.full_sheets == 0 { String::new() } else { format!(" ({})", self.full_sheets + 1) };
        cell_format::prepare_sheet(&mut self.sheet, &self.name, &suffix)?;
        self.sheet.set_formula_result_default("");
        self.row = 0;
        let format = cell_format::header();
        for (column, header) in (0..=u16::MAX).zip(&self.headers) {
            self.sheet.write_string_with_format(0, column, header, &format)?;
        }
        Ok(())
    }

    fn end_sheet(&mut self) -> Result<(), WriteError> {
        for (column, width) in (0..=u16::MAX).zip(&self.widths) {
            self.sheet.set_column_width(column, cell_format::column_width(*width))?;
        }
        if let Some(last) = self.headers.len().checked_sub(1) {
            self.sheet.autofilter(0, 0, self.row, last as u16)?;
        }
        Ok(())
    }
}

/// The number that stands for the cell in a workbook, if one does so exactly.
fn as_number(cell: Cell<'_>, timed: bool) -> Option<(f64, CellFormat)> {
    let day_share = |time: NaiveTime| {
        let whole_millis = time.nanosecond().is_multiple_of(1_000_000) && time.nanosecond() < 1_000_000_000;
        whole_millis.then(|| ((time - NaiveTime::MIN).num_milliseconds() as f64 / DAY_MILLIS, time.nanosecond() > 0))
    };
    match cell {
        // From twelve digits on, the general look is an exponent.
        Cell::Number { value, .. } if value.abs() >= 1e11 && value.fract() == 0.0 => {
            Some((value, CellFormat::Decimals(0)))
        }
        Cell::Number { value, .. } => Some((value, CellFormat::General)),
        Cell::Decimal(text) => exact_decimal(text),
        Cell::DateTime(moment) => {
            let days = (moment.date() - NaiveDate::from_ymd_opt(1899, 12, 30)?).num_days();
            // Programs disagree on the days before March 1900, and none has days after 9999.
            let (share, millis) = day_share(moment.time()).filter(|_| (61..2_958_466).contains(&days))?;
            Some((
                days as f64 + share,
                if timed || share > 0.0 { CellFormat::DateTime { millis } } else { CellFormat::Date },
            ))
        }
        Cell::Time(time) => day_share(time).map(|(share, millis)| (share, CellFormat::Time { millis })),
        Cell::Duration(span) => Some((
            span.num_milliseconds() as f64 / DAY_MILLIS,
            CellFormat::Duration { millis: span.subsec_nanos() != 0 },
        )),
        Cell::BadDate(serial) => Some((serial, CellFormat::Date)),
        _ => None,
    }
}

fn exact_decimal(text: &str) -> Option<(f64, CellFormat)> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, ""));
    let significant = mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    let decimals = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let value: f64 = text.parse().ok()?;
    let in_range = (1e-300..1e15).contains(&value.abs()) || (value == 0.0 && significant == 0);
    let look = if exponent.is_empty() { CellFormat::Decimals(decimals) } else { CellFormat::General };
    (in_range && significant <= 15 && decimals <= 20).then_some((value, look))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ReadOptions;
    use crate::read::{Limits, Row, Sheet};

    #[test]
    fn a_table_longer_than_a_sheet_goes_on_and_reads_back_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("parts");
        let name = "a name [much] too long for any sheet of a workbook";
        let mut writer =
            XlsxWriter::create(&Destination::create(&path).unwrap(), name, &["id".to_owned()], Cancellation::default())
                .unwrap();
        writer.sheet_rows = 3;
        for id in 1..=7 {
            writer.next_row().unwrap();
            writer.cell(0, Cell::Decimal(&id.to_string()), false).unwrap();
        }
        writer.finish().unwrap();

        let mut sheet =
            Sheet::open(&path, "parts.xlsx", &ReadOptions::default(), &Limits::default(), &|_| true).unwrap();
        let (mut row, mut read) = (Row::default(), Vec::new());
        while sheet.read(&mut row).unwrap() {
            read.push(format!("{}:{}", row.number(), row.cell(0)));
        }
        assert_eq!(read, ["2:1", "3:2", "4:3", "1048578:4", "1048579:5", "1048580:6", "2097154:7"]);
        assert_eq!(sheet.warnings(), []);
    }

    #[test]
    fn any_text_and_an_error_read_back_as_they_were() {
        let texts = [
            "=1+1",
            "",
            " a ",
            "\u{a0}",
            "a\r\nb\r",
            "\u{1}\u{ffff}",
            "_x000D_",
            "_x005F_x0041_",
            "<r>&amp;</r>",
            "007",
        ];
        let cells: Vec<_> = texts.into_iter().map(Cell::Text).chain([Cell::Error("#REF!")]).collect();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("texts");
        let mut writer =
            XlsxWriter::create(&Destination::create(&path).unwrap(), "", &["v".to_owned()], Cancellation::default())
                .unwrap();
        for cell in &cells {
            writer.next_row().unwrap();
            writer.cell(0, *cell, false).unwrap();
        }
        writer.finish().unwrap();

        let options = ReadOptions { no_trim: true, ..ReadOptions::default() };
        let mut sheet = Sheet::open(&path, "texts.xlsx", &options, &Limits::default(), &|name| name == "v").unwrap();
        let mut row = Row::default();
        for cell in cells {
            assert!(sheet.read(&mut row).unwrap());
            assert_eq!(row.cell(0), cell);
        }
    }

    #[test]
    fn a_workbook_that_is_stopped_while_it_is_saved_gives_an_error() {
        let (folder, cancellation) = (tempfile::tempdir().unwrap(), Cancellation::default());
        let to = Destination::create(&folder.path().join("out")).unwrap();
        let writer = XlsxWriter::create(&to, "", &[], cancellation.clone()).unwrap();
        cancellation.cancel();
        assert!(writer.finish().is_err());
    }
}
