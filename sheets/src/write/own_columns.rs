//! The columns that Waybill adds to a result or an export, and reads when that file comes back.

use super::RowStatus;
use crate::read::{Cell, Row, normalize};
use crate::{Language, ReadOptions};

/// In an export for editing: what the stored row was. Unlike the others, a result keeps it as its input has it.
pub const VERSION_HEADER: &str = "Waybill version";

/// Each in English and in Chinese.
const ROW: [&str; 2] = ["Waybill row", "Waybill 原行号"];
const STATUS: [&str; 2] = ["Waybill status", "Waybill 状态"];
const REASON: [&str; 2] = ["Waybill reason", "Waybill 失败原因"];
/// The keys that a record lacked, one on each line, since an empty cell cannot tell them from NULL.
const ABSENT: [&str; 2] = ["Waybill absent", "Waybill 缺少的键"];

fn is_one_of(names: &[&str], header: &str) -> bool {
    let header = normalize(header);
    names.iter().any(|name| normalize(name) == header)
}

/// Whether a result file adds this header, in any language.
pub fn is_added_header(header: &str) -> bool {
    is_one_of([ROW, STATUS, REASON, ABSENT].as_flattened(), header)
}

/// Whether the header is Waybill's own, so that an import passes over its column without a warning.
pub fn is_own_header(header: &str) -> bool {
    is_added_header(header) || is_one_of(&[VERSION_HEADER], header)
}

pub(super) fn added_headers(language: Language, with_status: bool, with_absent: bool) -> impl Iterator<Item = String> {
    let headers = [Some(ROW), with_status.then_some(STATUS), Some(REASON), with_absent.then_some(ABSENT)];
    headers.into_iter().flatten().map(move |names| names[usize::from(language == Language::Chinese)].into())
}

/// Where a file has them.
#[derive(Clone, Copy)]
pub(crate) struct OwnColumns {
    pub is_result: bool,
    row: Option<usize>,
    status: Option<usize>,
    reason: Option<usize>,
    absent: Option<usize>,
    version: Option<usize>,
}

impl OwnColumns {
    pub fn find(headers: &[String], options: &ReadOptions) -> Self {
        let is_ignored = |header: &str| options.ignore.iter().any(|ignored| is_one_of(&[ignored], header));
        let place = |names: &[&str]| headers.iter().position(|header| is_one_of(names, header) && !is_ignored(header));
        Self {
            is_result: headers.iter().any(|header| is_added_header(header)),
            row: place(&ROW),
            status: place(&STATUS),
            reason: place(&REASON),
            absent: place(&ABSENT),
            version: place(&[VERSION_HEADER]),
        }
    }

    pub fn has_absent(self) -> bool {
        self.absent.is_some()
    }

    pub fn marks_written(self, row: &Row) -> bool {
        text(row, self.status).is_some_and(RowStatus::is_written)
    }

    /// Whether the row speaks of a stored one that a sync's file lacked. It has only a verdict, and is no data.
    pub fn tells_of_removal(self, row: &Row) -> bool {
        let is_verdict = |place: usize| [self.status, self.reason].contains(&Some(place));
        self.row.is_some() && row.cells().enumerate().all(|(place, cell)| cell.is_empty() || is_verdict(place))
    }

    pub fn marks_absent(self, row: &Row, header: &str) -> bool {
        text(row, self.absent).is_some_and(|absent| absent.lines().any(|line| line == header))
    }

    pub fn reason(self, row: &Row) -> Option<&str> {
        text(row, self.reason)
    }

    pub fn version(self, row: &Row) -> Option<&str> {
        text(row, self.version)
    }
}

#[inline]
fn text(row: &Row, place: Option<usize>) -> Option<&str> {
    if let Cell::Text(text) = row.cell(place?) { Some(text) } else { None }
}
