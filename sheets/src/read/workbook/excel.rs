//! What Excel's formats share, and the values that calamine gives for all of them.

use calamine::{DataRef, Dimensions, Sheet, SheetType, SheetVisible};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound};

use super::grid::Merge;
use super::package::Package;
use super::{Tab, malformed};
use crate::read::rules::Rules;
use crate::read::{Cell, ReadError, Result};

/// The most memory that calamine's copies of styles or names may take.
pub(super) const MOST_HELD_BYTES: u64 = 512 << 20;
/// What the shortest shared string counts for. However short, each takes memory.
const STRING_BYTES: u64 = 16;
/// calamine copies a part's name for each sheet.
const LONGEST_TARGET: usize = 1024;

/// A relationship, as it is written.
pub(super) struct Link {
    pub id: String,
    pub kind: String,
    pub target: String,
}

/// The relationships that a part lists.
pub(super) fn links(package: &mut Package, part: &str) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    for [id, kind, target] in package.elements(part, "Relationship", ["Id", "Type", "Target"])? {
        if target.len() > LONGEST_TARGET {
            return Err(malformed(message!(part_name_too_long)));
        }
        links.push(Link { id, kind, target });
    }
    Ok(links)
}

/// A small file could otherwise have one part read any number of times.
pub(super) fn shared_part() -> ReadError {
    malformed(message!(sheets_share_part))
}

/// Refuses strings of so many bytes, or so many strings, as are not held in memory.
pub(super) fn check_strings(bytes: u64, count: u64, rules: &Rules) -> Result<()> {
    match rules.limits.shared_strings_bytes {
        most if bytes.max(count * STRING_BYTES) <= most => Ok(()),
        most => {
            let what = message!(shared_strings_too_large, most);
            Err(ReadError::limit("shared_strings_bytes", what))
        }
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
