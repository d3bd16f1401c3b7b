//! The columns that Waybill adds to a result or an export, and reads when that file comes back.

use std::sync::LazyLock;

use waybill_messages::{Language, Message};

use super::RowStatus;
use crate::ReadOptions;
use crate::read::{Cell, Row, normalize};

/// In an export for editing: what the stored row was. Unlike the others, a result keeps it as its input has it.
pub const VERSION_HEADER: &str = "Waybill version";

/// The headers of a result file: the row's number, its status, its reason, and the keys that a record lacked. Those
/// stand one on each line, since an empty cell cannot tell them from NULL.
fn added() -> [Message; 4] {
    [message!(header_row), message!(header_status), message!(header_reason), message!(header_absent)]
}

/// Which of the [added] headers this is, in any language.
fn added_as(header: &str) -> Option<usize> {
    static HEADERS: LazyLock<Vec<[String; 4]>> =
        LazyLock::new(|| Language::all().map(|it| added().map(|header| normalize(&header.in_language(it)))).collect());
    let header = normalize(header);
    HEADERS.iter().find_map(|headers| headers.iter().position(|added| *added == header))
}

fn is_version(header: &str) -> bool {
    normalize(header) == normalize(VERSION_HEADER)
}

/// Whether a result file adds this header, in any language.
pub fn is_added_header(header: &str) -> bool {
    added_as(header).is_some()
}

/// Whether the header is Waybill's own, so that an import passes over its column without a warning.
pub fn is_own_header(header: &str) -> bool {
    is_added_header(header) || is_version(header)
}

pub(super) fn added_headers(language: Language, with_status: bool, with_absent: bool) -> impl Iterator<Item = String> {
    let headers = added().into_iter().zip([true, with_status, true, with_absent]);
    headers.filter(|(_, is_wanted)| *is_wanted).map(move |(header, _)| header.in_language(language))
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
        let is_ignored = |header: &str| options.ignore.iter().any(|ignored| normalize(ignored) == normalize(header));
        let place = |is_it: &dyn Fn(&str) -> bool| headers.iter().position(|it| is_it(it) && !is_ignored(it));
        let [row, status, reason, absent] = [0, 1, 2, 3].map(|nth| place(&|header| added_as(header) == Some(nth)));
        let is_result = headers.iter().any(|header| is_added_header(header));
        Self { is_result, row, status, reason, absent, version: place(&is_version) }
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
