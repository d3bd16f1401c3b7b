//! xlsx, streamed by calamine. Its parts are found as calamine finds them, by their relationships.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::BufReader;

use calamine::{DataRef, DataType, Reader, Xlsx, XlsxFormulaMetadata};
use quick_xml::events::Event;

use super::excel::{self, Link, MOST_HELD_BYTES, cell_of, check_strings, links, tabs};
use super::grid::{HiddenRows, Merge};
use super::markup::Found;
use super::package::{Package, unescaped};
use super::styles::Formats;
use super::{Book, MOST_MERGES, Tab, Visit, damaged, malformed, markup, too_many_merges, too_many_names};
use crate::read::archive::plain;
use crate::read::rules::Rules;
use crate::read::{CONTINUED_PROPERTY, Cell, Result};

/// What calamine keeps for a style, besides its copies of a font and a number format.
const STYLE_BYTES: u64 = 256;

struct Xml {
    book: Xlsx<BufReader<File>>,
    /// By sheet name.
    sheets: HashMap<String, Found>,
    formats: Formats,
    uncalculated: bool,
}

pub(super) fn open(mut package: Package, rules: &Rules) -> Result<Box<dyn Book>> {
    let is_main = |link: &Link| link.kind.ends_with("/relationships/officeDocument");
    let main = links(&mut package, "_rels/.rels")?.into_iter().filter(is_main).collect::<Vec<_>>();
    let main = match &main[..] {
        [first, rest @ ..] if rest.iter().all(|link| link.target == first.target) => unescaped(&first.target)?,
        _ => return Err(malformed(message!(no_main_part))),
    };
    let (folder, name) = main.split_at(main.rfind('/').map_or(0, |slash| slash + 1));
    if name.is_empty() {
        return Err(malformed(message!(no_main_part)));
    }
    survey_held_parts(&mut package, folder, rules)?;

    let formats = formats(&mut package, &plain(&[folder, "styles.xml"].concat()))?;
    let (mut sheets, mut count, mut runs, mut parts) = (HashMap::new(), 0, 0, HashMap::new());
    for link in links(&mut package, &format!("{folder}_rels/{name}.rels"))? {
        let part = plain(&if link.target.starts_with('/') { link.target } else { [folder, &link.target].concat() });
        // Whatever its kind, a sheet is opened in place of a later one of the same name.
        if link.kind.ends_with("sheet") && !sheets.contains_key(&part) {
            let found =
                package.survey(&part, |bytes| markup::scan_sheet(bytes, rules, &formats, runs))?.unwrap_or_default();
            (count, runs) = (count + found.merges.len(), runs + found.masked.runs);
            sheets.insert(part.clone(), found);
        }
        if count > MOST_MERGES {
            return Err(too_many_merges());
        }
        parts.insert(link.id, part);
    }
    let (mut by_sheet, mut taken) = (HashMap::new(), HashSet::new());
    for [sheet, id] in package.elements(&main, "sheet", ["name", ":id"])? {
        let Some(part) = parts.get(&id) else { continue };
        if !taken.insert(part) {
            return Err(excel::shared_part());
        }
        by_sheet.entry(unescaped(&sheet)?).or_insert(sheets.remove(part).unwrap_or_default());
    }

    // The mark of the libraries that save 0 for every formula, and leave the sums to a spreadsheet.
    let settings = package.elements(&main, "calcPr", ["calcId", "fullCalcOnLoad"])?;
    let uncalculated = settings.iter().any(|settings| *settings == ["124519", "1"]);
    Ok(Box::new(Xml {
        book: Xlsx::new(package.into_file()?).map_err(damaged)?,
        sheets: by_sheet,
        formats,
        uncalculated,
    }))
}

/// Checks the parts that calamine holds in memory, which it looks for under fixed names.
fn survey_held_parts(package: &mut Package, folder: &str, rules: &Rules) -> Result<()> {
    let [strings, styles, theme] =
        ["sharedStrings.xml", "styles.xml", "theme/theme1.xml"].map(|name| [folder, name].concat());
    for part in [&styles, &theme, "docProps/core.xml", "docProps/app.xml", "docProps/custom.xml"] {
        package.check_index(part)?;
    }
    check_strings(package.size(&strings), 0, rules)?;
    let found = package.survey(&strings, |bytes| markup::scan(bytes, &["si"], rules))?.unwrap_or_default();
    check_strings(0, found.units, rules)?;

    let units = ["xf", "font", "numFmt", "fill", "border"];
    let found = package.survey(&styles, |bytes| markup::scan(bytes, &units, rules))?.unwrap_or_default();
    if found.units * (STYLE_BYTES + 2 * found.longest_unit) > MOST_HELD_BYTES { Err(too_many_names()) } else { Ok(()) }
}

/// Reads a styles part that has passed its survey. Conditional formats and named styles are no cell's own.
fn formats(package: &mut Package, part: &str) -> Result<Formats> {
    let (mut formats, mut buffer, mut list) = (Formats::default(), Vec::new(), String::new());
    if !package.has(part) {
        return Ok(formats);
    }
    let mut xml = package.xml(part)?;
    // What is wrong with it is for calamine to judge.
    while let Ok(event) = xml.read_event_into(&mut buffer) {
        match event {
            Event::Start(element) => {
                let attribute = |name| element.try_get_attribute(name).ok().flatten().map(|found| found.value);
                let id = attribute("numFmtId").and_then(|id| id.parse().ok()).unwrap_or(0);
                match (list.as_str(), element.local_name().into_inner()) {
                    ("numFmts", "numFmt") => {
                        formats.add_format(id, &unescaped(&attribute("formatCode").unwrap_or_default())?)
                    }
                    ("cellXfs", "xf") => formats.add_style(id),
                    (_, name @ ("numFmts" | "cellXfs")) => list = name.to_owned(),
                    _ => {}
                }
            }
            Event::End(element) if element.local_name().into_inner() == list => list.clear(),
            Event::Eof => break,
            _ => {}
        }
        buffer.clear();
    }
    Ok(formats)
}

impl Book for Xml {
    fn tabs(&self) -> Vec<Tab> {
        tabs(self.book.sheets_metadata())
    }

    fn cells(&mut self, tab: &str, visit: Visit<'_>) -> Result<()> {
        let epoch_1904 = self.book.has_1904_epoch();
        let mut cells = self.book.worksheet_cells_reader(tab).map_err(damaged)?;
        let (mut error, masked) = (String::new(), self.sheets.get(tab).map(|sheet| &sheet.masked));
        while let Some(found) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
            let computed = found.formula.is_some();
            // An export writes the empty string so, and some programs save a workbook without its formulas' values.
            let is_empty_string =
                matches!(&found.formula, Some(XlsxFormulaMetadata::Normal { formula }) if formula == "\"\"");
            let cell = match &found.value {
                value if is_empty_string && (*value == DataRef::Empty || value.as_f64() == Some(0.0)) => Cell::Text(""),
                value if computed && self.uncalculated && value.as_f64() == Some(0.0) => Cell::Unsaved,
                value => cell_of(value, computed, epoch_1904, &mut error),
            };
            let mut extras = masked.map(|masked| masked.extras(found.pos, cell, &self.formats)).unwrap_or_default();
            if let Some(XlsxFormulaMetadata::Normal { formula } | XlsxFormulaMetadata::Shared { formula, .. }) =
                &found.formula
            {
                extras.note_formula(formula, found.pos.1);
            }
            if !visit(found.pos.0, found.pos.1, cell, &extras)? {
                break;
            }
        }
        Ok(())
    }

    fn merges(&mut self, tab: &str) -> Result<Vec<Merge>> {
        Ok(self.sheets.get_mut(tab).map(|sheet| std::mem::take(&mut sheet.merges)).unwrap_or_default())
    }

    fn hidden_rows(&mut self, tab: &str) -> HiddenRows {
        self.sheets.get_mut(tab).map(|sheet| std::mem::take(&mut sheet.hidden)).unwrap_or_default()
    }

    fn is_continued(&mut self) -> bool {
        self.book.workbook_properties().is_ok_and(|found| found.custom_properties.contains_key(CONTINUED_PROPERTY))
    }
}
