//! One cheap pass over a workbook's XML, which bounds what a parser will hold of it.
//!
//! It ends each tag where quick-xml does, at a fraction of the cost, and leaves comments, CDATA and the like to it.

use std::io::Read;

use quick_xml::events::BytesStart;

use super::grid::{HiddenRows, Merge};
use super::styles::{Formats, Masked};
use super::{MOST_MERGES, damaged, malformed, too_many_merges};
use crate::read::namespaces::LONGEST_NAME;
use crate::read::rules::Rules;
use crate::read::{self, ReadError, Result};

const BLOCK: usize = 128 << 10;
/// The levels that lie around a workbook's cells, which `limits.depth` does not count.
const OUTER_LEVELS: usize = 16;

/// What a part holds.
#[derive(Default)]
pub(super) struct Found {
    /// How many units there are, and the bytes of the longest.
    pub units: u64,
    pub longest_unit: u64,
    pub merges: Vec<Merge>,
    pub masked: Masked,
    pub hidden: HiddenRows,
}

struct Scan<'a> {
    rules: &'a Rules,
    units: &'a [&'a str],
    found: Found,
    /// The names of the open elements, end to end, and where each starts.
    names: Vec<u8>,
    open: Vec<usize>,
    /// The depth of the open unit, and its offset in the part.
    unit: Option<(usize, u64)>,
    /// For a sheet whose cells may have masks: the formats, and the runs of earlier sheets.
    formats: Option<(&'a Formats, usize)>,
    /// The row and column of a cell that does not name its own.
    next_cell: (u32, u32),
    /// How many rows have begun.
    rows: u32,
}

/// `units` are the local names of the elements that a parser holds whole, such as a cell with all its runs.
pub(super) fn scan(part: &mut dyn Read, units: &[&str], rules: &Rules) -> Result<Found> {
    scan_with(part, units, rules, None)
}

pub(super) fn scan_sheet(part: &mut dyn Read, rules: &Rules, formats: &Formats, earlier_runs: usize) -> Result<Found> {
    scan_with(part, &["c"], rules, formats.has_masks().then_some((formats, earlier_runs)))
}

fn scan_with(part: &mut dyn Read, units: &[&str], rules: &Rules, formats: Option<(&Formats, usize)>) -> Result<Found> {
    let (found, names, open) = Default::default();
    let mut scan = Scan { rules, units, found, names, open, unit: None, formats, next_cell: (0, 0), rows: 0 };
    let (mut block, mut offset) = (Vec::new(), 0);
    loop {
        // A token that is cut is scanned again with the next block, which is at least as long.
        let wanted = BLOCK.max(block.len().min(rules.markup_bytes() + 1 - block.len()));
        if part.take(wanted as u64).read_to_end(&mut block).map_err(damaged)? == 0 {
            return Ok(scan.found);
        } else if offset == 0 && matches!(block[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'<', 0, ..]) {
            return Err(ReadError::unreadable(message!(workbook_utf16)));
        }
        let whole = scan.tokens(&block, offset)?;
        let end = offset + block.len() as u64;
        block.drain(..whole);
        offset += whole as u64;
        scan.check_length(end - scan.unit.map_or(offset, |(_, start)| start))?;
    }
}

impl Scan<'_> {
    /// Takes in the whole tokens of a block that starts at `offset`, and gives their length.
    fn tokens(&mut self, block: &[u8], offset: u64) -> Result<usize> {
        let mut at = 0;
        while let Some(text) = block[at..].iter().position(|byte| *byte == b'<') {
            at += text;
            let rest = &block[at..];
            let is_tag = !matches!(rest.get(1), Some(b'!' | b'?'));
            let Some(length) = (if is_tag { tag_length(rest) } else { other_length(rest) }) else { break };
            if is_tag {
                self.tag(&rest[1..length - 1], offset + at as u64)?;
            }
            at += length;
        }
        Ok(at)
    }

    /// `inside` is what stands between the brackets.
    #[inline]
    fn tag(&mut self, inside: &[u8], start: u64) -> Result<()> {
        let end = start + inside.len() as u64 + 2;
        if let [b'/', name @ ..] = inside {
            let opened = self.open.pop().unwrap_or(0);
            // Inside a unit calamine would read on to the right end tag, whatever lies between.
            if self.unit.is_some() && self.names[opened..] != *name.trim_ascii_end() {
                return Err(malformed(message!(xml_malformed)));
            }
            if self.formats.is_some() && name.trim_ascii_end().ends_with(b"row") {
                self.next_cell = (self.next_cell.0.saturating_add(1), 0);
            }
            self.names.truncate(opened);
            return self.close(end);
        }
        let (inside, is_empty) = inside.strip_suffix(b"/").map_or((inside, false), |inside| (inside, true));
        let is_space = |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r' | b'\n');
        let name = &inside[..inside.iter().position(is_space).unwrap_or(inside.len())];
        let local = &name[name.iter().position(|byte| *byte == b':').map_or(0, |colon| colon + 1)..];
        if name.len() > LONGEST_NAME {
            return Err(malformed(message!(xml_malformed)));
        } else if self.units.iter().any(|unit| unit.as_bytes() == local) {
            self.found.units += 1;
            self.unit.get_or_insert((self.open.len(), start));
        } else if local == b"row" {
            self.note_row(inside, name.len());
        } else if local == b"hyperlink" {
            let first = range_in(inside, name.len()).and_then(|range| position(range.split(':').next()?));
            first.into_iter().for_each(|(row, column)| self.found.masked.note_link(row, column));
        } else if local == b"mergeCell" {
            self.found.merges.extend(merge_in(inside, name.len()));
            if self.found.merges.len() > MOST_MERGES {
                return Err(too_many_merges());
            }
        }
        if self.formats.is_some() && matches!(local, b"c" | b"row") {
            self.note_style(inside, name.len(), local == b"row", is_empty)?;
        }
        if is_empty {
            return self.close(end);
        }
        self.open.push(self.names.len());
        self.names.extend_from_slice(name);
        self.rules.check_depth(self.open.len().saturating_sub(OUTER_LEVELS))
    }

    fn note_row(&mut self, tag: &[u8], name_length: usize) {
        self.rows = self.rows.saturating_add(1);
        let Some(tag) = str::from_utf8(tag).ok().filter(|tag| tag.contains("hidden")) else { return };
        let tag = BytesStart::from_content(tag, name_length);
        let attribute = |name| tag.try_get_attribute(name).ok().flatten().map(|found| found.value);
        if attribute("hidden").is_some_and(|hidden| matches!(&*hidden, "1" | "true")) {
            let number = attribute("r").and_then(|number| number.parse().ok()).unwrap_or(self.rows);
            self.found.hidden.add(number.saturating_sub(1), 1);
        }
    }

    fn note_style(&mut self, tag: &[u8], name_length: usize, is_row: bool, is_empty: bool) -> Result<()> {
        let (Some((formats, earlier)), Ok(tag)) = (self.formats, str::from_utf8(tag)) else { return Ok(()) };
        let (tag, mut style) = (BytesStart::from_content(tag, name_length), 0);
        for attribute in tag.attributes().with_checks(false).map_while(std::result::Result::ok) {
            match (attribute.key.into_inner(), &*attribute.value) {
                ("r", row) if is_row => {
                    self.next_cell.0 = row.parse().map_or(self.next_cell.0, |row: u32| row.saturating_sub(1))
                }
                ("r", cell) => self.next_cell = position(cell).unwrap_or(self.next_cell),
                ("s", index) => style = index.parse().unwrap_or(0),
                _ => {}
            }
        }
        let (row, column) = self.next_cell;
        self.next_cell =
            if is_row { (row.saturating_add(is_empty.into()), 0) } else { (row, column.saturating_add(1)) };
        if is_row || is_empty { Ok(()) } else { self.found.masked.note((row, column), style, formats, earlier) }
    }

    #[inline]
    fn close(&mut self, end: u64) -> Result<()> {
        let Some((_, start)) = self.unit.take_if(|(depth, _)| *depth == self.open.len()) else { return Ok(()) };
        self.found.longest_unit = self.found.longest_unit.max(end - start);
        self.check_length(end - start)
    }

    #[inline]
    fn check_length(&self, bytes: u64) -> Result<()> {
        if bytes > self.rules.markup_bytes() as u64 { Err(self.rules.cell_too_large(message!(a_cell))) } else { Ok(()) }
    }
}

/// The length of the tag that starts here, if it is whole. A quoted `>` does not end it.
#[inline]
fn tag_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += bytes[at..].iter().position(|byte| matches!(byte, b'>' | b'"' | b'\''))? + 1;
        match bytes[at - 1] {
            b'>' => return Some(at),
            quote => at += bytes[at..].iter().position(|byte| *byte == quote)? + 1,
        }
    }
}

/// The same for a comment, CDATA, a DOCTYPE or a processing instruction.
#[cold]
fn other_length(bytes: &[u8]) -> Option<usize> {
    let mut xml = quick_xml::Reader::from_reader(bytes);
    xml.read_event().ok()?;
    usize::try_from(xml.buffer_position()).ok().filter(|length| (1..=bytes.len()).contains(length))
}

fn range_in(tag: &[u8], name_length: usize) -> Option<String> {
    let tag = BytesStart::from_content(str::from_utf8(tag).ok()?, name_length);
    Some(tag.try_get_attribute("ref").ok()??.value.into_owned())
}

/// Reads `mergeCell ref="A2:B4"`.
fn merge_in(tag: &[u8], name_length: usize) -> Option<Merge> {
    let range = range_in(tag, name_length)?;
    let (first, last) = range.split_once(':')?;
    let ((first_row, column), (last_row, _)) = (position(first)?, position(last)?);
    Some(Merge { column, first_row, last_row })
}

fn position(reference: &str) -> Option<(u32, u32)> {
    let reference = reference.replace('$', "").to_ascii_uppercase();
    let (letters, digits) = reference.split_at(reference.find(|c: char| !c.is_ascii_uppercase()).filter(|at| *at < 4)?);
    Some((digits.parse::<u32>().ok()?.checked_sub(1)?, read::position(letters)? as u32))
}
