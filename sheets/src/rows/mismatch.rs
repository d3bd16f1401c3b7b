//! What is said about headers that do not fit the columns.

use super::{ColumnSpec, Presence, Schema, Subject};
use crate::problem::shorten;
use crate::read::{ReadError, letters};
use crate::{Hint, Notice, Words, words};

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
    let mut causes: Vec<Words> = mismatches.iter().flat_map(|mismatch| causes(schema, mismatch)).collect();
    causes.dedup();
    causes.truncate(LISTED_HEADERS);
    let (english, chinese): (Vec<String>, Vec<String>) =
        causes.into_iter().map(|cause| (cause.english, cause.chinese)).unzip();
    let (english, chinese, listed, first) = (english.join("; "), chinese.join("；"), listed(&found), first_of(&found));
    let (message, headers) = match schema.subject {
        Subject::Table { .. } => (words!("{english} (the file has {listed})", "{chinese}（文件中有 {listed}）"), None),
        Subject::Struct => (words!("{english} (found: {first:?})", "{chinese}（文件中有 {listed}）"), Some(first)),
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
    ReadError::refused(Notice::new("headers", message).settled_by("headers", advice(mismatches.first())), hint)
}

fn advice(mismatch: Option<&Mismatch<'_>>) -> Words {
    match mismatch {
        Some(Mismatch::Shared(_, _, place, _)) => {
            let letters = letters(*place);
            words!(
                "leave one out by its letter, as in --header {letters}=",
                "请按列字母去掉其中一列，如 --header {letters}="
            )
        }
        Some(Mismatch::Missing(columns)) if columns.iter().any(|column| column.presence == Presence::Key) => words!(
            "map a header with --header HEADER=COLUMN, or name another key with --key",
            "请用 --header 表头=列名 指定对应关系，或用 --key 另选键列"
        ),
        Some(Mismatch::Unmatched(_)) => {
            words!("spell it in --header as the file does", "请在 --header 中按文件里的写法填写")
        }
        Some(Mismatch::Misspelt(..)) => words!(
            "map it with --header HEADER=COLUMN, or pass it over with --ignore HEADER",
            "请用 --header 表头=列名 指定对应关系，或用 --ignore 表头 跳过它"
        ),
        _ => words!(
            "map a header with --header HEADER=COLUMN, or if there is none, give --columns",
            "请用 --header 表头=列名 指定对应关系；如果没有表头，请用 --columns"
        ),
    }
}

/// The warning about headers that name no column.
pub(super) fn unknown(subject: &Subject, headers: &[&String]) -> Notice {
    let (listed, first) = (listed(headers), first_of(headers));
    let english = match subject {
        Subject::Struct => format!("these columns are unknown, and were not read: {first:?}"),
        Subject::Table { is_limited: true, .. } => {
            format!("not imported, as this import takes no such column: {listed}")
        }
        Subject::Table { name, .. } => format!("not imported, as {name} has no such column: {listed}"),
    };
    Notice::new("unknown_columns", words!("{english}", "这些列没有对应的字段，因此没有导入：{listed}"))
}

/// The warning about a file that lacks columns which only a new row needs.
pub(super) fn updates_only(missing: &[&ColumnSpec]) -> Notice {
    let names = listed(&missing.iter().map(|column| &column.name).collect::<Vec<_>>());
    let message = words!(
        "the file lacks the required {names}, so it can update stored rows, and any new row fails",
        "文件缺少必填的 {names}，因此只能更新已有的行，新增的行都会失败"
    );
    Notice::new("updates_only", message)
}

fn causes(schema: &Schema, mismatch: &Mismatch<'_>) -> Vec<Words> {
    let lacking = |names: Vec<&String>| words!("the file lacks the columns {names:?}", "文件缺少这些列：{names:?}");
    vec![match (mismatch, &schema.subject) {
        (Mismatch::Missing(columns), Subject::Table { .. }) => return columns.iter().copied().map(lack).collect(),
        (Mismatch::Missing(columns), Subject::Struct) => lacking(columns.iter().map(|column| &column.name).collect()),
        (Mismatch::Nothing, Subject::Table { name, .. }) => {
            words!("no header names a column of {name}", "没有表头对应 {name} 的列")
        }
        (Mismatch::Nothing, Subject::Struct) => lacking(schema.columns.iter().map(|column| &column.name).collect()),
        (Mismatch::Shared(.., ColumnSpec { name, .. }), Subject::Struct) => {
            words!("the column {name:?} is repeated", "{name:?} 列重复")
        }
        (Mismatch::Shared(first, second, _, ColumnSpec { name, .. }), _) => match (shorten(first), shorten(second)) {
            (header, _) if first == second => words!("the header \"{header}\" is repeated", "表头“{header}”重复"),
            (first, second) => words!(
                "the headers \"{first}\" and \"{second}\" both stand for the column {name}",
                "表头“{first}”和“{second}”都对应 {name} 列"
            ),
        },
        (Mismatch::Unmatched(header), _) => {
            let header = shorten(header);
            words!("the mapped header \"{header}\" is not in the file", "文件中没有指定了对应关系的表头“{header}”")
        }
        (Mismatch::Misspelt(header, name), _) => {
            let (header, name) = (shorten(header), shorten(name));
            words!(
                "the header \"{header}\" is unknown: did you mean \"{name}\"?",
                "无法识别表头“{header}”，是否应为“{name}”？"
            )
        }
    }]
}

fn lack(column: &ColumnSpec) -> Words {
    let name = &column.name;
    let name = column.aliases.first().map_or_else(|| name.clone(), |header| format!("{name} (\"{header}\")"));
    match column.presence {
        Presence::Key => words!("the key column {name} is missing", "缺少键列 {name}"),
        _ => words!("the required column {name} is missing", "缺少必填列 {name}"),
    }
}

fn first_of(headers: &[&String]) -> Vec<String> {
    headers.iter().take(LISTED_HEADERS).map(|header| shorten(header)).collect()
}

pub(super) fn listed(headers: &[&String]) -> String {
    let more = (headers.len() > LISTED_HEADERS).then(|| format!("and {} more", headers.len() - LISTED_HEADERS));
    first_of(headers).iter().map(|header| format!("\"{header}\"")).chain(more).collect::<Vec<_>>().join(", ")
}
