//! xlsb, streamed record by record. calamine loses its place among the styles, and so takes dates for numbers.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Read};

use super::excel::{self, check_strings, links, shared_part};
use super::grid::{HiddenRows, Merge};
use super::mask::Measure;
use super::package::{Package, unescaped};
use super::styles::{Formats, Masked};
use super::{Book, MOST_MERGES, Tab, Visit, damaged, malformed, too_many_merges};
use crate::read::archive::plain;
use crate::read::rules::Rules;
use crate::read::{Cell, ReadError, Result};

const ROW: u16 = 0x0;
const PACKED_NUMBER: u16 = 0x2;
const ERROR: u16 = 0x3;
const FLAG: u16 = 0x4;
const NUMBER: u16 = 0x5;
const TEXT: u16 = 0x6;
const SHARED_TEXT: u16 = 0x7;
const FORMULA_TEXT: u16 = 0x8;
const FORMULA_NUMBER: u16 = 0x9;
const FORMULA_FLAG: u16 = 0xa;
const FORMULA_ERROR: u16 = 0xb;
/// The cells of the types 1 to 7 once more, each without its column, which is the next.
const SHORT_CELLS: std::ops::RangeInclusive<u16> = 0xc..=0x12;
const SHARED_STRING: u16 = 0x13;
const FORMAT: u16 = 0x2c;
const STYLE: u16 = 0x2f;
const RICH_TEXT: u16 = 0x3e;
const END_OF_CELLS: u16 = 0x92;
const PROPERTIES: u16 = 0x99;
const SHEET: u16 = 0x9c;
const MERGE: u16 = 0xb0;
const LINK: u16 = 0x1ee;
const CELL_STYLES: u16 = 0x269;
/// The byte of a row's record, and its bit, that hide the row.
const HIDDEN: (usize, u8) = (11, 0x10);

struct Binary {
    package: Package,
    rules: Rules,
    tabs: Vec<Tab>,
    /// By sheet name.
    sheets: HashMap<String, Surveyed>,
    strings: Vec<Box<str>>,
    formats: Formats,
    /// For each style.
    measures: Vec<Measure>,
    epoch_1904: bool,
}

/// What must be known of a sheet before its first cell is given.
#[derive(Default)]
struct Surveyed {
    part: String,
    merges: Vec<Merge>,
    masked: Masked,
    hidden: HiddenRows,
}

pub(super) fn open(mut package: Package, rules: &Rules) -> Result<Box<dyn Book>> {
    package.check_index("xl/workbook.bin")?;
    let ((formats, measures), strings) = (formats(&mut package, rules)?, strings(&mut package, rules)?);
    let mut parts = HashMap::new();
    for link in links(&mut package, "xl/_rels/workbook.bin.rels")? {
        let target = unescaped(&link.target)?;
        let part = plain(&if target.starts_with('/') { target } else { format!("xl/{target}") });
        if parts.insert(link.id, (part, link.kind.ends_with("/worksheet"))).is_some() {
            return Err(malformed(message!(parts_share_id)));
        }
    }
    let (mut tabs, mut listed, mut taken, mut epoch_1904) = (Vec::new(), Vec::new(), HashSet::new(), false);
    survey(&mut package, "xl/workbook.bin", rules, |kind, body| {
        if kind == PROPERTIES {
            epoch_1904 = field::<1>(body, 0)?[0] & 1 == 1;
        } else if kind == SHEET && number(body, 8)? != u32::MAX {
            let (id, end) = text(body, 8)?;
            let (part, has_cells) = parts.get(&id).ok_or_else(no_part)?;
            if !taken.insert(part) {
                return Err(shared_part());
            }
            // A user can unhide a sheet in state 1, and none in state 2.
            let state = number(body, 0)?;
            if *has_cells && state < 2 {
                tabs.push(Tab { name: text(body, end)?.0, visible: state == 0 });
                listed.push(part);
            }
        }
        Ok(())
    })?;
    let (mut sheets, mut merges) = (HashMap::new(), 0);
    for (tab, part) in tabs.iter().zip(listed) {
        let sheet = survey_sheet(&mut package, part, MOST_MERGES - merges, rules)?;
        merges += sheet.merges.len();
        sheets.entry(tab.name.clone()).or_insert(sheet);
    }
    package.verify()?;
    Ok(Box::new(Binary { package, rules: rules.clone(), tabs, sheets, strings, formats, measures, epoch_1904 }))
}

fn formats(package: &mut Package, rules: &Rules) -> Result<(Formats, Vec<Measure>)> {
    package.check_index("xl/styles.bin")?;
    let (mut formats, mut in_cell_styles) = (Formats::default(), false);
    let (mut spelt, mut styles) = (HashMap::<u32, Measure>::new(), Vec::new());
    survey(package, "xl/styles.bin", rules, |kind, body| {
        match kind {
            FORMAT => {
                let (id, format) = (number(body, 0)? & 0xffff, text(body, 2)?.0);
                formats.add_format(id, &format);
                spelt.insert(id, Measure::of_format(&format));
            }
            STYLE if in_cell_styles => {
                let id = number(body, 0)? >> 16;
                formats.add_style(id);
                styles.push(id);
            }
            _ => in_cell_styles |= kind == CELL_STYLES,
        }
        Ok(())
    })?;
    let measure = |id: u32| spelt.get(&id).copied().unwrap_or(Measure::built_in(id));
    Ok((formats, styles.into_iter().map(measure).collect()))
}

fn strings(package: &mut Package, rules: &Rules) -> Result<Vec<Box<str>>> {
    check_strings(package.size("xl/sharedStrings.bin"), 0, rules)?;
    let mut strings = Vec::new();
    survey(package, "xl/sharedStrings.bin", rules, |kind, body| {
        if kind == SHARED_STRING {
            strings.push(text(body, 1)?.0.into());
        }
        check_strings(0, strings.len() as u64, rules)
    })?;
    Ok(strings)
}

fn survey_sheet(package: &mut Package, part: &str, most_merges: usize, rules: &Rules) -> Result<Surveyed> {
    let mut sheet = Surveyed { part: part.to_owned(), ..Surveyed::default() };
    survey(package, part, rules, |kind, body| {
        match kind {
            ROW if body.get(HIDDEN.0).is_some_and(|flags| flags & HIDDEN.1 != 0) => {
                sheet.hidden.add(number(body, 0)?, 1)
            }
            LINK => sheet.masked.note_link(number(body, 0)?, number(body, 8)?),
            MERGE if sheet.merges.len() == most_merges => return Err(too_many_merges()),
            MERGE => {
                let (first_row, last_row, column) = (number(body, 0)?, number(body, 4)?, number(body, 8)?);
                sheet.merges.push(Merge { column, first_row, last_row });
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(sheet)
}

/// Passes on the type and body of each record of a part.
fn survey(
    package: &mut Package,
    part: &str,
    rules: &Rules,
    mut take: impl FnMut(u16, &[u8]) -> Result<()>,
) -> Result<()> {
    let read = |bytes: &mut dyn Read| {
        let (mut bytes, mut body) = (BufReader::with_capacity(64 << 10, bytes), Vec::new());
        while !bytes.fill_buf().map_err(damaged)?.is_empty() {
            take(record(&mut bytes, &mut body, rules)?, &body)?;
        }
        Ok(())
    };
    package.survey(part, read).map(drop)
}

/// Reads the next record's body, and gives its type.
fn record(bytes: &mut impl Read, body: &mut Vec<u8>, rules: &Rules) -> Result<u16> {
    let (kind, length) = (varint(bytes, 2)?, varint(bytes, 4)?);
    if length > rules.markup_bytes() {
        return Err(rules.cell_too_large(message!(a_cell)));
    }
    body.resize(length, 0);
    bytes.read_exact(body).map_err(damaged)?;
    Ok(kind as u16)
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

fn field<const N: usize>(body: &[u8], at: usize) -> Result<[u8; N]> {
    body.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or_else(cut_short)
}

fn number(body: &[u8], at: usize) -> Result<u32> {
    field(body, at).map(u32::from_le_bytes)
}

/// The string at `at`, and where it ends.
fn text(body: &[u8], at: usize) -> Result<(String, usize)> {
    let end = (number(body, at)? as usize).saturating_mul(2).saturating_add(at + 4);
    let bytes = body.get(at + 4..end).ok_or_else(cut_short)?;
    Ok((encoding_rs::UTF_16LE.decode_without_bom_handling(bytes).0.into_owned(), end))
}

/// The lowest bit says that it counts hundredths, and the next that the rest is an integer and no float's start.
fn unpacked(bits: u32) -> f64 {
    let value = if bits & 2 != 0 { f64::from(bits as i32 >> 2) } else { f64::from_bits(u64::from(bits & !3) << 32) };
    if bits & 1 != 0 { value / 100.0 } else { value }
}

fn error_text(code: u8) -> &'static str {
    match code {
        0x00 => "#NULL!",
        0x07 => "#DIV/0!",
        0x17 => "#REF!",
        0x1d => "#NAME?",
        0x24 => "#NUM!",
        0x2a => "#N/A",
        _ => "#VALUE!",
    }
}

fn cut_short() -> ReadError {
    malformed(message!(record_cut_short))
}

fn no_part() -> ReadError {
    malformed(message!(sheet_without_part))
}

impl Book for Binary {
    fn tabs(&self) -> Vec<Tab> {
        self.tabs.clone()
    }

    fn cells(&mut self, tab: &str, visit: Visit<'_>) -> Result<()> {
        let Surveyed { part, masked, .. } = self.sheets.get(tab).ok_or_else(no_part)?;
        let (mut bytes, mut body) = (self.package.bytes(part)?, Vec::new());
        let (mut row, mut next_column) = (0, 0);
        loop {
            let (kind, column, styled) = match record(&mut bytes, &mut body, &self.rules)? {
                END_OF_CELLS => return Ok(()),
                ROW => {
                    (row, next_column) = (number(&body, 0)?, 0);
                    continue;
                }
                kind if SHORT_CELLS.contains(&kind) => (kind - FORMULA_ERROR, next_column, &body[..]),
                kind @ (..=FORMULA_ERROR | RICH_TEXT) => (kind, number(&body, 0)?, &body[4..]),
                _ => continue,
            };
            next_column = column.saturating_add(1);
            let style = number(styled, 0)? as usize & 0xff_ffff;
            let measured = |value| match self.measures.get(style).copied().unwrap_or(Measure::Number) {
                Measure::Number => excel::number(value, kind == FORMULA_NUMBER),
                Measure::Date => Cell::from_serial(value, self.epoch_1904),
                Measure::Duration => Cell::from_days(value),
            };
            let own;
            let cell = match kind {
                PACKED_NUMBER => measured(unpacked(number(styled, 4)?)),
                NUMBER | FORMULA_NUMBER => measured(f64::from_le_bytes(field(styled, 4)?)),
                FLAG | FORMULA_FLAG => Cell::Bool(field(styled, 4)? != [0]),
                ERROR | FORMULA_ERROR => Cell::Error(error_text(field::<1>(styled, 4)?[0])),
                SHARED_TEXT => {
                    let shared = self.strings.get(number(styled, 4)? as usize);
                    Cell::Text(shared.ok_or_else(|| malformed(message!(cell_text_missing)))?)
                }
                TEXT | FORMULA_TEXT | RICH_TEXT => {
                    (own, _) = text(styled, if kind == RICH_TEXT { 5 } else { 4 })?;
                    Cell::Text(&own)
                }
                _ => continue,
            };
            if !visit(row, column, cell, &masked.extras_by(self.formats.mask_of(style), (row, column), cell))? {
                return Ok(());
            }
        }
    }

    fn merges(&mut self, tab: &str) -> Result<Vec<Merge>> {
        Ok(self.sheets.get_mut(tab).map(|sheet| std::mem::take(&mut sheet.merges)).unwrap_or_default())
    }

    fn hidden_rows(&mut self, tab: &str) -> HiddenRows {
        self.sheets.get_mut(tab).map(|sheet| std::mem::take(&mut sheet.hidden)).unwrap_or_default()
    }
}
