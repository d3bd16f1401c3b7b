//! What is said about headers that do not fit the columns.

use super::{ColumnSpec, Presence, Schema, Subject};
use crate::Hint;
use crate::problem::shorten;
use crate::read::ReadError;

const LISTED_HEADERS: usize = 30;

pub(super) enum Mismatch<'a> {
    /// An unknown header comes twice.
    Repeated(&'a str),
    /// Two headers stand for one column.
    Shared(&'a str, &'a str, &'a ColumnSpec),
    Missing(Vec<&'a ColumnSpec>),
    /// A header, and the name that it resembles.
    Misspelt(&'a str, &'a str),
    /// No header names a column.
    Nothing,
}

/// Fails the task, with what a client needs to offer a mapping.
pub(super) fn refusal(schema: &Schema, headers: &[String], mismatches: &[Mismatch<'_>]) -> ReadError {
    let found: Vec<&String> = headers.iter().filter(|header| !header.is_empty()).collect();
    let mut causes: Vec<String> = mismatches.iter().flat_map(|mismatch| causes(schema, mismatch)).collect();
    causes.dedup();
    causes.truncate(LISTED_HEADERS);
    let (message, headers) = match schema.subject {
        Subject::Table { .. } => (format!("{} (the file has {})", causes.join("; "), listed(&found)), None),
        Subject::Struct => (format!("{} (found: {:?})", causes.join("; "), first_of(&found)), Some(first_of(&found))),
    };
    let missing = mismatches.iter().flat_map(|mismatch| match mismatch {
        Mismatch::Missing(columns) => columns.as_slice(),
        _ => &[],
    });
    let columns = schema.columns.iter().filter(|column| column.presence.is_read());
    let hint = Hint::Headers {
        found: found.into_iter().cloned().collect(),
        missing: missing.map(|column| column.name.clone()).collect(),
        columns: columns.map(|column| column.name.clone()).collect(),
        headers,
    };
    ReadError::Unfit { message, hint }
}

/// The warning about headers that name no column.
pub(super) fn unknown(subject: &Subject, headers: &[&String]) -> String {
    let lacks = match subject {
        Subject::Struct => return format!("these columns are unknown, and were not read: {:?}", first_of(headers)),
        Subject::Table { is_limited: true, .. } => "this import takes".to_owned(),
        Subject::Table { name, .. } => format!("{name} has"),
    };
    format!("not imported, as {lacks} no such column: {}", listed(headers))
}

fn causes(schema: &Schema, mismatch: &Mismatch<'_>) -> Vec<String> {
    let lacking = |names: Vec<&String>| format!("the file lacks the columns {names:?}");
    let repeated = |header| format!("the header \"{}\" is repeated", shorten(header));
    vec![match (mismatch, &schema.subject) {
        (Mismatch::Missing(columns), Subject::Table { .. }) => return columns.iter().copied().map(lack).collect(),
        (Mismatch::Missing(columns), Subject::Struct) => lacking(columns.iter().map(|column| &column.name).collect()),
        (Mismatch::Nothing, Subject::Table { name, .. }) => format!("no header names a column of {name}"),
        (Mismatch::Nothing, Subject::Struct) => lacking(schema.columns.iter().map(|column| &column.name).collect()),
        (Mismatch::Repeated(header), _) => repeated(header),
        (Mismatch::Shared(_, _, column), Subject::Struct) => format!("the column {:?} is repeated", column.name),
        (Mismatch::Shared(first, second, _), _) if first == second => repeated(first),
        (Mismatch::Shared(first, second, column), _) => {
            let (first, second) = (shorten(first), shorten(second));
            format!("the headers \"{first}\" and \"{second}\" both stand for the column {}", column.name)
        }
        (Mismatch::Misspelt(header, name), _) => {
            format!("the header \"{}\" is unknown: did you mean \"{}\"?", shorten(header), shorten(name))
        }
    }]
}

fn lack(column: &ColumnSpec) -> String {
    let name = &column.name;
    let name = column.aliases.first().map_or_else(|| name.clone(), |header| format!("{name} (\"{header}\")"));
    match column.presence {
        Presence::Key => format!("the key column {name} is missing: add it, or name another key with --key"),
        _ => format!("the required column {name} is missing"),
    }
}

fn first_of(headers: &[&String]) -> Vec<String> {
    headers.iter().take(LISTED_HEADERS).map(|header| shorten(header)).collect()
}

fn listed(headers: &[&String]) -> String {
    let more = (headers.len() > LISTED_HEADERS).then(|| format!("and {} more", headers.len() - LISTED_HEADERS));
    first_of(headers).iter().map(|header| format!("\"{header}\"")).chain(more).collect::<Vec<_>>().join(", ")
}
