//! What is said about headers that do not fit the columns.

use std::collections::HashSet;

use serde_json::json;
use waybill_messages::{Diagnostic, Message, Prompt};

use super::{ColumnSpec, Presence, Schema};
use crate::problem::{Field, shorten};
use crate::read::{ReadError, Row, letters};
use crate::values::Witnesses;
use crate::{Hint, UNKNOWN_COLUMNS};

const LISTED_HEADERS: usize = 30;

pub(super) enum Mismatch<'a> {
    /// Two headers stand for one column, the second at this place.
    Shared(&'a str, &'a str, usize, &'a ColumnSpec),
    Missing(Vec<&'a ColumnSpec>),
    /// A header, and the name that it resembles.
    Misspelt(&'a str, &'a str),
    /// A header that is mapped, and that the file lacks.
    Unmatched(&'a str),
    /// No header names a column.
    Nothing,
}

/// Fails the task, with what a client needs to offer a mapping.
pub(super) fn refusal(schema: &Schema, headers: &[String], mismatches: &[Mismatch<'_>]) -> ReadError {
    let found: Vec<&String> = headers.iter().filter(|header| !header.is_empty()).collect();
    let mut causes: Vec<Message> = mismatches.iter().flat_map(|mismatch| causes(schema, mismatch)).collect();
    causes.dedup();
    causes.truncate(LISTED_HEADERS);
    let message = message!(headers_unfit, causes = Message::clauses(causes), listed = listed(&found));
    let missing = mismatches.iter().flat_map(|mismatch| match mismatch {
        Mismatch::Missing(columns) => columns.as_slice(),
        _ => &[],
    });
    let columns = schema.columns.iter().filter(|column| column.presence.is_read());
    let hint = Hint::Headers {
        found: found.into_iter().cloned().collect(),
        missing: missing.map(|column| column.name.clone()).collect(),
        columns: columns.map(|column| column.name.clone()).collect(),
    };
    ReadError::refused(Diagnostic::new("headers", message).settled_by("headers", advice(mismatches.first())), hint)
}

fn advice(mismatch: Option<&Mismatch<'_>>) -> Message {
    match mismatch {
        Some(Mismatch::Shared(_, _, place, _)) => {
            let letters = letters(*place);
            message!(shared_header_advice, letters)
        }
        Some(Mismatch::Missing(columns)) if columns.iter().any(|column| column.presence == Presence::Key) => {
            message!(key_header_advice)
        }
        Some(Mismatch::Unmatched(_)) => {
            message!(unmatched_header_advice)
        }
        Some(Mismatch::Misspelt(..)) => message!(misspelt_header_advice),
        _ => message!(map_header_advice),
    }
}

/// The warning about headers that name no column.
pub(super) fn unknown(schema: &Schema, headers: &[&String]) -> Diagnostic {
    let (listed, name) = (listed(headers), &schema.name);
    let message = if schema.is_limited {
        message!(columns_not_taken, listed)
    } else {
        message!(columns_not_in_table, name, listed)
    };
    Diagnostic::new(UNKNOWN_COLUMNS, message)
}

/// The warning about a file that lacks columns which only a new row needs.
pub(super) fn updates_only(missing: &[&ColumnSpec]) -> Diagnostic {
    let names = listed(&missing.iter().map(|column| &column.name).collect::<Vec<_>>());
    let message = message!(updates_only, names);
    Diagnostic::new("updates_only", message)
}

fn causes(schema: &Schema, mismatch: &Mismatch<'_>) -> Vec<Message> {
    vec![match mismatch {
        Mismatch::Missing(columns) => return columns.iter().copied().map(lack).collect(),
        Mismatch::Nothing => message!(no_header_fits, name = schema.name),
        Mismatch::Shared(first, second, _, ColumnSpec { name, .. }) => match (shorten(first), shorten(second)) {
            (header, _) if first == second => message!(header_repeated, header),
            (first, second) => message!(headers_share_column, first, second, name),
        },
        Mismatch::Unmatched(header) => {
            let header = shorten(header);
            message!(mapped_header_missing, header)
        }
        Mismatch::Misspelt(header, name) => {
            let (header, name) = (shorten(header), shorten(name));
            message!(header_misspelt, header, name)
        }
    }]
}

fn lack(column: &ColumnSpec) -> Message {
    let name = &column.name;
    let name = column.aliases.first().map_or_else(|| name.clone(), |header| format!("{name} (\"{header}\")"));
    match column.presence {
        Presence::Key => message!(key_column_missing, name),
        _ => message!(required_column_missing, name),
    }
}

pub(super) fn listed(headers: &[&String]) -> String {
    let more =
        (headers.len() > LISTED_HEADERS).then(|| message!(and_more, count = headers.len() - LISTED_HEADERS).english());
    headers
        .iter()
        .take(LISTED_HEADERS)
        .map(|header| format!("\"{}\"", shorten(header)))
        .chain(more)
        .collect::<Vec<_>>()
        .join(", ")
}

/// Beyond so many pairs of a header and a column, buttons are no help.
const MOST_ANSWERS: usize = 6;

/// Each header's place, with the values under it.
pub(super) struct UnknownHeaders(Vec<(usize, Witnesses)>);

impl UnknownHeaders {
    pub fn new(places: Vec<usize>) -> Self {
        Self(places.into_iter().map(|place| (place, Witnesses::default())).collect())
    }

    #[inline]
    pub fn see(&mut self, row: &Row) {
        for (place, values) in &mut self.0 {
            if row.fault().is_none() && !row.cell(*place).is_empty() {
                values.add(row.number(), row.cell(*place));
            }
        }
    }

    /// A question if they hold values while columns are `wanted`, and otherwise a warning. The values are `sensitive`
    /// if one of the headers may be meant for such a column.
    pub fn notice(
        &self,
        schema: &Schema,
        headers: &[String],
        wanted: &[&ColumnSpec],
        sensitive: bool,
    ) -> Option<Diagnostic> {
        let names = |with_values: bool| {
            let (found, mut met) = (self.0.iter().filter(|(_, values)| !with_values || values.any()), HashSet::new());
            found.map(|(place, _)| &headers[*place]).filter(|header| met.insert(*header)).collect::<Vec<_>>()
        };
        let (all, filled) = (names(false), names(true));
        if filled.is_empty() || wanted.is_empty() {
            return (!all.is_empty()).then(|| super::mismatch::unknown(schema, &all));
        }
        let (unknown, unfilled) = (listed(&filled), listed(&wanted.iter().map(|it| &it.name).collect::<Vec<_>>()));
        let message = message!(unknown_columns, unknown, unfilled);
        let advice = message!(unknown_columns_advice);
        let cells = self.0.iter().filter(|(_, values)| values.any()).take(Prompt::CELLS);
        let cells =
            cells.flat_map(|(place, values)| values.cells(&Field { sensitive, ..Field::new(&headers[*place]) }));
        let pairs = filled.iter().flat_map(|header| wanted.iter().map(move |column| json!({ *header: column.name })));
        let offered = if filled.len() * wanted.len() <= MOST_ANSWERS { MOST_ANSWERS } else { 0 };
        let question = Prompt::about(cells.collect()).answers(pairs.take(offered));
        Some(Diagnostic::new(UNKNOWN_COLUMNS, message).settled_by("headers", advice).ask(question))
    }
}
