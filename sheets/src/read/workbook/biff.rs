//! The records of an xls workbook. calamine loads them whole and trusts them, so they are counted and checked first.

use std::ops::Range;

use super::excel::check_strings;
use super::grid::HiddenRows;
use super::styles::{Formats, Masked};
use super::{MOST_MERGES, malformed, too_many_cells, too_many_merges};
use crate::read::rules::Rules;
use crate::read::{ReadError, Result};

const FORMULA: u16 = 0x6;
const END: u16 = 0xa;
const NAME: u16 = 0x18;
const FILE_PASS: u16 = 0x2f;
const CONTINUE: u16 = 0x3c;
const SHEET: u16 = 0x85;
const NUMBERS: u16 = 0xbd;
const RICH_LABEL: u16 = 0xd6;
const STYLE: u16 = 0xe0;
const MERGES: u16 = 0xe5;
const STRINGS: u16 = 0xfc;
const SHARED_LABEL: u16 = 0xfd;
const LINK: u16 = 0x1b8;
const NUMBER: u16 = 0x203;
const LABEL: u16 = 0x204;
const FORMULA_TEXT: u16 = 0x207;
const ROW: u16 = 0x208;
const PACKED_NUMBER: u16 = 0x27e;
const FORMAT: u16 = 0x41e;
const BEGIN: u16 = 0x809;
/// A number, a boolean or error, and a packed number.
const PLAIN_CELLS: [u16; 3] = [NUMBER, 0x205, PACKED_NUMBER];
/// Some programs give a formula's record these types. calamine would drop such a cell.
const OLD_FORMULAS: [u16; 2] = [0x206, 0x406];
/// Where a formula's record has the length of its tokens, and then the tokens.
const TOKENS: usize = 20;
/// The byte of a row's record, and its bit, that hide the row.
const HIDDEN: (usize, u8) = (12, 0x20);
/// The formula `TRUE`, with its length.
const SHORTEST_FORMULA: [u8; 4] = [2, 0, 0x1d, 1];
/// The most that calamine keeps for a sheet's or a range's name.
const NAME_BYTES: u64 = 2048;

/// Refuses what calamine would misread or could not hold, and says whether it has changed the records.
///
/// Each formula is replaced by the shortest. Only its saved value is wanted, and calamine spells a formula out by
/// recursion and at any length.
pub(super) fn prepare(stream: &mut [u8], rules: &Rules) -> Result<bool> {
    if !survey(stream, rules)? {
        return Ok(false);
    }
    // One sheet's change may have rewritten another's records.
    if survey(stream, rules)? { Err(malformed(message!(sheets_overlap))) } else { Ok(true) }
}

/// The types and bodies of the records from `at` to the end of their sheet, or of the workbook's own.
fn until_end(stream: &[u8], at: usize) -> impl Iterator<Item = (u16, &[u8])> {
    let records = std::iter::successors(record(stream, at), |(_, body)| record(stream, body.end));
    records.take_while(|(kind, _)| *kind != END).map(|(kind, body)| (kind, &stream[body]))
}

/// The hidden rows in records that have been prepared, in the order of the sheets.
pub(super) fn hidden_rows(stream: &[u8]) -> Result<Vec<HiddenRows>> {
    let of_sheet = |(_, sheet): (u16, &[u8])| {
        let mut hidden = HiddenRows::default();
        for (kind, body) in until_end(stream, long(sheet, 0)? as usize) {
            if kind == ROW && body.get(HIDDEN.0).is_some_and(|flags| flags & HIDDEN.1 != 0) {
                hidden.add(short(body, 0)?.into(), 1);
            }
        }
        Ok(hidden)
    };
    until_end(stream, 0).filter(|(kind, _)| *kind == SHEET).map(of_sheet).collect()
}

/// The number formats of records that have been prepared, and each sheet's masks in the order of the sheets.
pub(super) fn masks(stream: &[u8]) -> Result<(Formats, Vec<Masked>)> {
    let (mut formats, mut starts) = (Formats::default(), Vec::new());
    let is_unicode = short(stream, 4).is_ok_and(|version| version >= 0x600);
    for (kind, body) in until_end(stream, 0) {
        match (kind, body) {
            (SHEET, _) => starts.push(long(body, 0)? as usize),
            (STYLE, _) => formats.add_style(short(body, 2)?.into()),
            (FORMAT, [_, _, _, _, flags, text @ ..]) if is_unicode => {
                let encoding = if flags & 1 == 1 { encoding_rs::UTF_16LE } else { encoding_rs::WINDOWS_1252 };
                formats.add_format(short(body, 0)?.into(), &encoding.decode_without_bom_handling(text).0);
            }
            (FORMAT, [_, _, _, text @ ..]) => {
                formats.add_format(short(body, 0)?.into(), &String::from_utf8_lossy(text))
            }
            _ => {}
        }
    }
    let (mut sheets, mut runs, has_masks) = (Vec::new(), 0, formats.has_masks());
    for start in starts {
        let mut masked = Masked::default();
        for (_, body) in until_end(stream, start).filter(|(kind, _)| *kind == LINK) {
            masked.note_link(short(body, 0)?.into(), short(body, 4)?.into());
        }
        for (kind, body) in until_end(stream, start)
            .filter(|(kind, _)| has_masks && [NUMBER, PACKED_NUMBER, FORMULA, NUMBERS].contains(kind))
        {
            let (row, first) = (short(body, 0)?.into(), u32::from(short(body, 2)?));
            let count = if kind == NUMBERS { body.len().saturating_sub(6) / 6 } else { 1 };
            for (column, at) in (first..).zip((4..).step_by(6)).take(count) {
                masked.note((row, column), short(body, at)?.into(), &formats, runs)?;
            }
        }
        runs += masked.runs;
        sheets.push(masked);
    }
    Ok((formats, sheets))
}

/// The type and the body's place of the record at `at`.
fn record(stream: &[u8], at: usize) -> Option<(u16, Range<usize>)> {
    let (kind, length) = (short(stream, at).ok()?, short(stream, at + 2).ok()?);
    Some((kind, at + 4..at + 4 + usize::from(length))).filter(|(_, body)| body.end <= stream.len())
}

fn survey(stream: &mut [u8], rules: &Rules) -> Result<bool> {
    let (mut sheets, mut lengths, mut held, mut at) = (Vec::new(), Vec::new(), 0, 0);
    while let Some((kind, body)) = record(stream, at).filter(|(kind, _)| *kind != END) {
        at = body.end;
        match kind {
            FILE_PASS => return Err(ReadError::password()),
            SHEET => sheets.push(long(&stream[body], 0)? as usize),
            STRINGS => lengths = string_lengths(stream, body, rules)?,
            _ => {}
        }
        held += if matches!(kind, SHEET | NAME) { NAME_BYTES } else { 16 };
        check_held(held, rules)?;
    }

    let (mut cells, mut formulas, mut merges, mut walked, mut changed) = (0, 0, 0, 0, false);
    for mut at in sheets {
        // A chart on a sheet has a beginning and an end of its own.
        let (mut depth, mut previous) = (0, 0);
        while let Some((kind, place)) = record(stream, at) {
            let body = &stream[place.clone()];
            match kind {
                BEGIN => depth += 1,
                END if depth <= 1 => break,
                END => depth -= 1,
                CONTINUE if previous == FORMULA_TEXT => {
                    let message = message!(xls_formula_too_long);
                    return Err(ReadError::unreadable(message));
                }
                CONTINUE => held += 16,
                _ if depth > 1 => {}
                SHARED_LABEL => {
                    cells += 1;
                    held += lengths.get(long(body, 6)? as usize).map_or(0, |length| u64::from(*length));
                }
                LABEL | RICH_LABEL | FORMULA_TEXT => (cells, held) = (cells + 1, held + body.len() as u64),
                NUMBERS => {
                    let count = body.len().saturating_sub(6) / 6;
                    let (first, last) = (short(body, 2)?, short(body, body.len().saturating_sub(2))?);
                    if usize::from(first) + count != usize::from(last) + 1 || count == 0 {
                        return Err(cut_short());
                    }
                    cells += count as u64;
                }
                MERGES => {
                    let count = usize::from(short(body, 0)?);
                    body.get(..2 + 8 * count).ok_or_else(cut_short)?;
                    merges += count;
                }
                _ if PLAIN_CELLS.contains(&kind) => cells += 1,
                _ if kind == FORMULA || OLD_FORMULAS.contains(&kind) => {
                    formulas += 1;
                    changed |= overwrite(&mut stream[at..place.end], 0, &FORMULA.to_le_bytes());
                    if short(&stream[place.clone()], TOKENS).is_ok_and(|length| length > 0) {
                        changed |= overwrite(&mut stream[place.clone()], TOKENS, &SHORTEST_FORMULA);
                    }
                }
                _ => {}
            }
            (walked, at, previous) = (walked + place.end - at, place.end, kind);
            if cells.max(formulas) > rules.limits.loaded_cells {
                return Err(too_many_cells(rules));
            } else if merges > MOST_MERGES {
                return Err(too_many_merges());
            } else if walked / 2 > stream.len() {
                return Err(malformed(message!(sheets_overlap)));
            }
            check_held(held, rules)?;
        }
    }
    Ok(changed)
}

/// Refuses a workbook whose records, or whose text with a copy for each cell, take so many bytes.
pub(super) fn check_held(bytes: u64, rules: &Rules) -> Result<()> {
    match rules.limits.shared_strings_bytes {
        most if bytes <= most => Ok(()),
        most => {
            let what = message!(xls_too_large, most);
            Err(ReadError::limit("shared_strings_bytes", what))
        }
    }
}

/// Says whether the record had room for the bytes, and others in their place.
fn overwrite(record: &mut [u8], at: usize, bytes: &[u8]) -> bool {
    let old = record.get_mut(at..at + bytes.len()).filter(|old| **old != *bytes);
    old.map(|old| old.copy_from_slice(bytes)).is_some()
}

/// The bytes of each shared string. They go on from record to record.
fn string_lengths(stream: &[u8], body: Range<usize>, rules: &Rules) -> Result<Vec<u32>> {
    let mut at = body.end;
    let mut next = || {
        let (_, body) = record(stream, at).filter(|(kind, _)| *kind == CONTINUE)?;
        at = body.end;
        Some(&stream[body])
    };
    let (mut rest, mut lengths) = (stream[body].get(8..).ok_or_else(cut_short)?, Vec::new());
    loop {
        check_strings(0, lengths.len() as u64, rules)?;
        if rest.is_empty() {
            let Some(more) = next() else { return Ok(lengths) };
            rest = more;
        }
        if rest.is_empty() {
            lengths.push(0);
            continue;
        }
        let mut take = |count| rest.split_off(..count).ok_or_else(cut_short);
        let (mut characters, flags) = (usize::from(short(take(2)?, 0)?), take(1)?[0]);
        let runs = if flags & 8 != 0 { usize::from(short(take(2)?, 0)?) } else { 0 };
        let extension = if flags & 4 != 0 { long(take(4)?, 0)? as usize } else { 0 };
        let (mut width, mut length) = (1 + usize::from(flags & 1), 0);
        loop {
            let here = characters.min(rest.len() / width);
            (characters, length, rest) = (characters - here, length + here * width, &rest[here * width..]);
            if characters == 0 {
                break;
            }
            let (flags, more) = next().and_then(<[u8]>::split_first).ok_or_else(cut_short)?;
            (width, rest) = (1 + usize::from(flags & 1), more);
        }
        lengths.push(length as u32);
        let mut skipped = extension.saturating_add(4 * runs);
        while skipped > rest.len() {
            skipped -= rest.len();
            rest = next().ok_or_else(cut_short)?;
        }
        rest = &rest[skipped..];
    }
}

fn short(bytes: &[u8], at: usize) -> Result<u16> {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map(|bytes| u16::from_le_bytes(*bytes)).ok_or_else(cut_short)
}

fn long(bytes: &[u8], at: usize) -> Result<u32> {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map(|bytes| u32::from_le_bytes(*bytes)).ok_or_else(cut_short)
}

fn cut_short() -> ReadError {
    malformed(message!(record_cut_short))
}
