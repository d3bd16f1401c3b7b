//! xlsb, streamed by calamine once its records are known to be sound.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use calamine::{Reader, Xlsb};

use super::excel::{MOST_HELD_BYTES, cell_of, check_strings, links, shared_part, tabs};
use super::grid::Merge;
use super::hidden::HiddenRows;
use super::package::{Package, unescaped};
use super::styles::{Formats, Masked};
use super::{Book, MOST_MERGES, Tab, Visit, damaged, malformed, too_many_merges, too_many_names};
use crate::read::archive::plain;
use crate::read::rules::Rules;
use crate::read::{ReadError, Result};

const ROW: u16 = 0x0;
const FORMULAS: std::ops::RangeInclusive<u16> = 0x8..=0xb;
const SHARED_STRING: u16 = 0x13;
const NAME: u16 = 0x27;
const SHEET: u16 = 0x9c;
const STRINGS: u16 = 0x9f;
const MERGE: u16 = 0xb0;
const LINKED_SHEETS: u16 = 0x167;
const SHEET_REFERENCES: u16 = 0x16a;
const LINK: u16 = 0x1ee;
const FORMAT: u16 = 0x2c;
const STYLE: u16 = 0x2f;
const FORMATS: u16 = 0x267;
const CELL_STYLES: u16 = 0x269;
/// A packed number, a number, and a formula that gave one.
const NUMBERS: [u16; 3] = [0x2, 0x5, 0x9];
/// The byte of a row's record, and its bit, that hide the row.
const HIDDEN: (usize, u8) = (11, 0x10);
const MOST_FORMULA_BLOCKS: usize = 8 << 20;
/// calamine spells out a name's formula by recursion.
const MOST_SUBEXPRESSIONS: usize = 1000;

struct Binary {
    book: Xlsb<BufReader<File>>,
    /// By sheet name.
    sheets: HashMap<String, Surveyed>,
    formats: Formats,
}

#[derive(Default)]
struct Surveyed {
    merges: Vec<Merge>,
    masked: Masked,
    hidden: HiddenRows,
    /// A bit for each cell with a formula, in blocks of 64 rows of a column.
    formulas: HashMap<(u32, u32), u64>,
}

pub(super) fn open(mut package: Package, rules: &Rules) -> Result<Box<dyn Book>> {
    package.check_index("xl/styles.bin")?;
    package.check_index("xl/workbook.bin")?;
    check_strings(package.size("xl/sharedStrings.bin"), 0, rules)?;
    let (mut formats, mut in_cell_styles) = (Formats::default(), false);
    records(&mut package, "xl/styles.bin", rules, |kind, body| {
        if ![FORMAT, STYLE, FORMATS, CELL_STYLES].contains(&kind) {
            return Ok(());
        }
        match (kind, number(body, 0)?) {
            (FORMAT, id) => formats.add_format(id & 0xffff, &text(body, 2)?.0),
            (STYLE, ids) if in_cell_styles => formats.add_style(ids >> 16),
            _ => in_cell_styles |= kind == CELL_STYLES,
        }
        Ok(())
    })?;
    let mut count = 0;
    records(&mut package, "xl/sharedStrings.bin", rules, |kind, body| {
        if kind == STRINGS {
            number(body, 4)?;
        } else if kind == SHARED_STRING {
            count += 1;
            text(body, 1)?;
        }
        check_strings(0, count, rules)
    })?;

    let mut parts = HashMap::new();
    for link in links(&mut package, "xl/_rels/workbook.bin.rels")? {
        if parts.insert(link.id, plain(&format!("xl/{}", unescaped(&link.target)?))).is_some() {
            return Err(malformed("two of its parts have one id"));
        }
    }
    let (mut sheets, mut taken, mut merges, mut blocks) = (HashMap::new(), HashSet::new(), 0, 0);
    let mut runs = 0;
    for (name, id) in survey_book(&mut package, &parts, rules)? {
        let part = parts.get(&id).ok_or_else(|| malformed("a sheet has no part"))?;
        if !taken.insert(part) {
            return Err(shared_part());
        }
        let (mut sheet, mut row) = (Surveyed::default(), 0);
        records(&mut package, part, rules, |kind, body| {
            if NUMBERS.contains(&kind) {
                sheet.masked.note((row, number(body, 0)?), number(body, 4)? as usize & 0xff_ffff, &formats, runs)?;
            }
            match kind {
                ROW => {
                    row = number(body, 0)?;
                    if body.get(HIDDEN.0).is_some_and(|flags| flags & HIDDEN.1 != 0) {
                        sheet.hidden.add(row, 1);
                    }
                }
                LINK => sheet.masked.note_link(number(body, 0)?, number(body, 8)?),
                MERGE => {
                    let (first_row, last_row, column) = (number(body, 0)?, number(body, 4)?, number(body, 8)?);
                    sheet.merges.push(Merge { column, first_row, last_row });
                }
                _ if FORMULAS.contains(&kind) => {
                    *sheet.formulas.entry((row / 64, number(body, 0)?)).or_default() |= 1 << (row % 64);
                }
                _ => {}
            }
            if merges + sheet.merges.len() > MOST_MERGES {
                return Err(too_many_merges());
            } else if blocks + sheet.formulas.len() > MOST_FORMULA_BLOCKS {
                return Err(ReadError::unreadable("the workbook has too many formulas: save it as xlsx"));
            }
            Ok(())
        })?;
        (merges, blocks) = (merges + sheet.merges.len(), blocks + sheet.formulas.len());
        runs += sheet.masked.runs;
        sheets.entry(name).or_insert(sheet);
    }
    Ok(Box::new(Binary { book: Xlsb::new(package.into_file()?).map_err(damaged)?, sheets, formats }))
}

/// Gives each sheet's name and id, and bounds the copies that calamine makes of names.
fn survey_book(package: &mut Package, parts: &HashMap<String, String>, rules: &Rules) -> Result<Vec<(String, String)>> {
    let (mut sheets, mut longest, mut copies, mut linked) = (Vec::new(), 0, 0, 0);
    for part in parts.values().filter(|part| part.starts_with("xl/externallinks/")) {
        linked += package.size(part);
        records(package, part, rules, |kind, body| {
            let mut at = 4;
            while kind == LINKED_SHEETS && at < body.len() {
                let (name, end) = text(body, at)?;
                (at, longest, copies) = (end, longest.max(name.len()), copies + 1);
            }
            Ok(())
        })?;
        if linked > rules.limits.workbook_bytes {
            return Err(shared_part());
        }
    }
    records(package, "xl/workbook.bin", rules, |kind, body| {
        match kind {
            SHEET if number(body, 8)? != u32::MAX => {
                let (id, end) = text(body, 8)?;
                let (name, _) = text(body, end)?;
                longest = longest.max(name.len());
                sheets.push((name, id));
            }
            SHEET_REFERENCES => {
                let count = number(body, 0)? as usize;
                if body.len() < 4 + 12 * count {
                    return Err(cut_short());
                }
                copies += count;
            }
            NAME => {
                let (name, end) = text(body, 9)?;
                let tokens = body.get(end + 4..).and_then(|rest| rest.get(..number(body, end).ok()? as usize));
                let tokens = tokens.ok_or_else(cut_short)?;
                let may_nest = |byte: &&u8| matches!(byte, 0x26..=0x29 | 0x46..=0x49 | 0x66..=0x69);
                if tokens.iter().filter(may_nest).count() > MOST_SUBEXPRESSIONS {
                    return Err(too_many_names());
                }
                // The shortest token that stands for a name takes five bytes.
                (longest, copies) = (longest.max(name.len()), copies + tokens.len() / 5);
            }
            _ => {}
        }
        if sheets.len() > parts.len() { Err(shared_part()) } else { Ok(()) }
    })?;
    if copies as u64 * (longest as u64 + 32) > MOST_HELD_BYTES { Err(too_many_names()) } else { Ok(sheets) }
}

/// Passes on the type and body of each record of a part.
fn records(
    package: &mut Package,
    part: &str,
    rules: &Rules,
    mut take: impl FnMut(u16, &[u8]) -> Result<()>,
) -> Result<()> {
    let survey = |bytes: &mut dyn Read| {
        let (mut bytes, mut body) = (BufReader::with_capacity(64 << 10, bytes), Vec::new());
        while !bytes.fill_buf().map_err(damaged)?.is_empty() {
            let (kind, length) = (varint(&mut bytes, 2)?, varint(&mut bytes, 4)?);
            if length > rules.markup_bytes() {
                return Err(rules.cell_too_large("a cell"));
            }
            body.resize(length, 0);
            bytes.read_exact(&mut body).map_err(damaged)?;
            take(kind as u16, &body)?;
        }
        Ok(())
    };
    package.survey(part, survey).map(drop)
}

/// A number of seven bits a byte.
fn varint(bytes: &mut impl Read, most_bytes: usize) -> Result<usize> {
    let (mut value, mut byte) = (0, [0]);
    for index in 0..most_bytes {
        bytes.read_exact(&mut byte).map_err(damaged)?;
        value |= usize::from(byte[0] & 0x7f) << (7 * index);
        if byte[0] < 0x80 {
            break;
        }
    }
    Ok(value)
}

fn number(body: &[u8], at: usize) -> Result<u32> {
    body.get(at..).and_then(<[u8]>::first_chunk).map(|bytes| u32::from_le_bytes(*bytes)).ok_or_else(cut_short)
}

/// The string at `at`, and where it ends.
fn text(body: &[u8], at: usize) -> Result<(String, usize)> {
    let end = (number(body, at)? as usize).saturating_mul(2).saturating_add(at + 4);
    let bytes = body.get(at + 4..end).ok_or_else(cut_short)?;
    Ok((encoding_rs::UTF_16LE.decode_without_bom_handling(bytes).0.into_owned(), end))
}

fn cut_short() -> ReadError {
    malformed("a record is cut short")
}

impl Book for Binary {
    fn tabs(&self) -> Vec<Tab> {
        tabs(self.book.sheets_metadata())
    }

    fn cells(&mut self, tab: &str, visit: Visit<'_>) -> Result<()> {
        let Surveyed { formulas, masked, .. } = self.sheets.get(tab).ok_or_else(|| malformed("a sheet has no part"))?;
        let epoch_1904 = self.book.has_1904_epoch();
        let mut cells = self.book.worksheet_cells_reader(tab).map_err(damaged)?;
        let mut error = String::new();
        while let Some(found) = cells.next_cell().map_err(damaged)? {
            let (row, column) = found.get_position();
            let computed = formulas.get(&(row / 64, column)).is_some_and(|bits| bits >> (row % 64) & 1 == 1);
            let cell = cell_of(found.get_value(), computed, epoch_1904, &mut error);
            if !visit(row, column, cell, &masked.extras((row, column), cell, &self.formats))? {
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

    fn has_data(&mut self, tab: &str) -> bool {
        let first = self.book.worksheet_cells_reader(tab).and_then(|mut cells| cells.next_cell());
        first.map_or(true, |cell| cell.is_some())
    }
}
