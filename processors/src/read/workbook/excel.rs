//! xlsx and xlsb, streamed by calamine, and the values that it gives for all of Excel's formats.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;

use calamine::{DataRef, DataType, Dimensions, Reader, Sheet, SheetType, SheetVisible, Xlsb, XlsbError, Xlsx};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound};

use super::grid::Merge;
use super::package::{Package, plain};
use super::{Book, Tab, Visit, damaged};
use crate::read::{CONTINUED_PROPERTY, Cell, Result};

pub(super) fn open(mut package: Package) -> Result<Box<dyn Book>> {
    if package.has("xl/workbook.bin") {
        return Ok(Box::new(Xlsb::new(package.into_file()?).map_err(damaged)?));
    }
    let parts = sheet_parts(&mut package).unwrap_or_default().into_iter();
    let merges = parts.filter_map(|(sheet, part)| Some((sheet, package.merges.remove(&part)?))).collect();
    let uncalculated = is_uncalculated(&mut package);
    Ok(Box::new(Xml { book: Xlsx::new(package.into_file()?).map_err(damaged)?, merges, uncalculated }))
}

/// Whether it bears the mark of the libraries that save 0 for every formula, and leave the sums to a spreadsheet.
fn is_uncalculated(package: &mut Package) -> bool {
    package.elements("xl/workbook.xml", "calcPr").iter().any(|settings| {
        let is = |name, value| settings.get(name).is_some_and(|found| found == value);
        is("calcId", "124519") && is("fullCalcOnLoad", "1")
    })
}

/// Each sheet's name with its part's, which calamine keeps to itself.
fn sheet_parts(package: &mut Package) -> Option<Vec<(String, String)>> {
    let mut targets = HashMap::new();
    for mut relation in package.elements("xl/_rels/workbook.xml.rels", "Relationship") {
        let target = relation.remove("Target")?;
        targets.insert(
            relation.remove("Id")?,
            plain(&if target.starts_with('/') { target } else { format!("xl/{target}") }),
        );
    }
    let sheets = package.elements("xl/workbook.xml", "sheet").into_iter();
    sheets.map(|mut sheet| Some((sheet.remove("name")?, targets.remove(sheet.get("id")?)?))).collect()
}

struct Xml {
    book: Xlsx<BufReader<File>>,
    merges: HashMap<String, Vec<Merge>>,
    uncalculated: bool,
}

impl Book for Xml {
    fn tabs(&self) -> Vec<Tab> {
        tabs(self.book.sheets_metadata())
    }

    fn cells(&mut self, tab: &str, visit: Visit<'_>) -> Result<()> {
        let epoch_1904 = self.book.has_1904_epoch();
        let mut cells = self.book.worksheet_cells_reader(tab).map_err(damaged)?;
        let mut error = String::new();
        while let Some(found) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
            let computed = found.formula.is_some();
            let cell = match &found.value {
                value if computed && self.uncalculated && value.as_f64() == Some(0.0) => Cell::Unsaved,
                value => cell_of(value, computed, epoch_1904, &mut error),
            };
            if !visit(found.pos.0, found.pos.1, cell)? {
                break;
            }
        }
        Ok(())
    }

    fn merges(&mut self, tab: &str) -> Result<Vec<Merge>> {
        match self.merges.remove(tab) {
            Some(merges) => Ok(merges),
            // Parts with unusual names cost a second parse.
            None => self.book.merge_cells_by_sheet_name(tab).map(merges).map_err(damaged),
        }
    }

    fn is_continued(&mut self) -> bool {
        self.book.workbook_properties().is_ok_and(|found| found.custom_properties.contains_key(CONTINUED_PROPERTY))
    }
}

impl Book for Xlsb<BufReader<File>> {
    fn tabs(&self) -> Vec<Tab> {
        tabs(self.sheets_metadata())
    }

    fn cells(&mut self, tab: &str, visit: Visit<'_>) -> Result<()> {
        // Values and formulas come in separate passes. A bit for each cell links them.
        let mut formulas = HashMap::<(u32, u32), u64>::new();
        let mut cells = self.worksheet_cells_reader(tab).map_err(damaged)?;
        loop {
            match cells.next_formula().map(|formula| formula.map(|formula| formula.get_position())) {
                Ok(Some((row, column))) => *formulas.entry((row / 64, column)).or_default() |= 1 << (row % 64),
                Ok(None) | Err(XlsbError::Io(_)) => break,
                // A formula that calamine cannot spell out still has its value.
                Err(_) => {}
            }
        }
        drop(cells);

        let epoch_1904 = self.has_1904_epoch();
        let mut cells = self.worksheet_cells_reader(tab).map_err(damaged)?;
        let mut error = String::new();
        while let Some(found) = cells.next_cell().map_err(damaged)? {
            let (row, column) = found.get_position();
            let computed = formulas.get(&(row / 64, column)).is_some_and(|bits| bits >> (row % 64) & 1 == 1);
            if !visit(row, column, cell_of(found.get_value(), computed, epoch_1904, &mut error))? {
                break;
            }
        }
        Ok(())
    }

    fn merges(&mut self, tab: &str) -> Result<Vec<Merge>> {
        self.merge_cells_by_sheet_name(tab).map(merges).map_err(damaged)
    }

    fn has_data(&mut self, tab: &str) -> bool {
        self.worksheet_cells_reader(tab).and_then(|mut cells| cells.next_cell()).map_or(true, |cell| cell.is_some())
    }
}

/// The sheets of cells that a user can see or unhide.
pub(super) fn tabs(sheets: &[Sheet]) -> Vec<Tab> {
    let listed =
        sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible != SheetVisible::VeryHidden);
    listed.map(|sheet| Tab { name: sheet.name.clone(), visible: sheet.visible == SheetVisible::Visible }).collect()
}

pub(super) fn merges(ranges: Vec<Dimensions>) -> Vec<Merge> {
    ranges
        .iter()
        .map(|range| Merge { column: range.start.1, first_row: range.start.0, last_row: range.end.0 })
        .collect()
}

/// `error` is where an error cell's text is kept.
pub(super) fn cell_of<'a>(value: &'a DataRef<'_>, computed: bool, epoch_1904: bool, error: &'a mut String) -> Cell<'a> {
    match value {
        DataRef::Empty if computed => Cell::Unsaved,
        DataRef::Empty => Cell::Empty,
        DataRef::SharedString(text) => Cell::Text(text),
        DataRef::String(text) | DataRef::DurationIso(text) => Cell::Text(text),
        DataRef::Int(value) => Cell::Number { value: *value as f64, computed },
        DataRef::Float(value) => number(*value, computed),
        DataRef::Bool(value) => Cell::Bool(*value),
        DataRef::DateTime(serial) if serial.is_duration() => Cell::from_days(serial.as_f64()),
        DataRef::DateTime(serial) => Cell::from_serial(serial.as_f64(), epoch_1904),
        DataRef::DateTimeIso(text) => iso_date(text),
        DataRef::Error(kind) => {
            *error = kind.to_string();
            Cell::Error(error)
        }
    }
}

pub(super) fn number(value: f64, computed: bool) -> Cell<'static> {
    if value.is_finite() { Cell::Number { value, computed } } else { Cell::Error("#NUM!") }
}

/// A date cell that is stored as text. One with an offset stays text, which keeps the offset.
pub(super) fn iso_date(text: &str) -> Cell<'_> {
    let local = if DateTime::parse_from_rfc3339(text).is_ok() { "" } else { text };
    let date = || local.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN));
    match local.parse::<NaiveDateTime>().or_else(|_| date()) {
        // OpenDocument's spelling of serial 0.
        Ok(moment) if NaiveDate::from_ymd_opt(1899, 12, 30) == Some(moment.date()) => {
            Cell::Time(moment.time().round_subsecs(3))
        }
        Ok(moment) => Cell::DateTime(moment.round_subsecs(3)),
        Err(_) => local.parse::<NaiveTime>().map_or(Cell::Text(text), |time| Cell::Time(time.round_subsecs(3))),
    }
}
