//! What the precheck settles about a file and a table, for the write and a later undo.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use waybill_api::Result;
use waybill_sheets::problem::{Fault, Field, Problem};
use waybill_sheets::rows::RowReader;
use waybill_sheets::values::{ColumnType, ValueOptions};
use waybill_sheets::{Absent, ReadOptions, words};

use super::guard::Guard;
use super::target::Target;
use super::{BlankCells, ImportMode, line};
use crate::catalog::{Column, KeyMatch, Table};
use crate::{files, sql};

const MAX_KEY_CHARS: usize = 512;

/// Columns are given as places in `table.columns`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub table: Table,
    pub mode: ImportMode,
    pub keep_blank: bool,
    pub time_zone: String,
    /// How messages speak of each column of the table.
    pub fields: Vec<Field>,
    /// The fields of a line.
    pub slots: Vec<Slot>,
    /// The columns that find a stored row, the scope's among them. Empty if the table has no key.
    pub key: Vec<usize>,
    pub scope: Vec<usize>,
    /// The columns whose sequences must pass the values written.
    pub advanced: Vec<usize>,
    /// The options that open the same table in the file again.
    pub read: ReadOptions,
    pub values: ValueOptions,
    /// What keeps written rows within the scope.
    #[serde(default)]
    pub guards: Vec<Guard>,
    /// The columns whose old values an undo record holds. An older plan does not say.
    #[serde(default)]
    pub recorded: Option<Vec<usize>>,
}

/// One field of a line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub column: usize,
    /// Its place among the file's headers. Scope columns and a template's defaults have none.
    pub header: Option<usize>,
    pub read_as: ColumnType,
    pub looked_up: bool,
    pub inserted: bool,
    pub updated: bool,
}

impl Plan {
    /// It has no guards yet.
    pub fn new(target: &Target, rows: &RowReader) -> Result<Self> {
        let (table, template) = (&target.table, &target.template);
        let upsert = template.mode == ImportMode::Upsert;
        let (mut fields, mut slots, mut advanced) = (Vec::new(), Vec::new(), Vec::new());
        for (place, column) in table.columns.iter().enumerate() {
            let (header, rules) = (rows.place(place), &target.rules[place]);
            fields.push(rows.field(place).clone());
            if header.is_none() && rules.default.is_none() && !target.scope.contains(&place) {
                continue;
            }
            let inserted = header.is_none() || !target.is_numbered(place);
            let updated = upsert && inserted && header.is_some() && !column.identity && !target.key.contains(&place);
            let denied = |grant: String| {
                let name = &column.name;
                let message = words!("no permission to write the column {name}", "没有写入 {name} 列的权限");
                Err(files::abort_for("permission", message, format!("GRANT {grant}")))
            };
            match &column.sequence {
                _ if inserted && !column.can_insert => return denied(format!("INSERT ON {}", table.quoted())),
                _ if updated && !column.can_update => return denied(format!("UPDATE ON {}", table.quoted())),
                Some(_) if !inserted || header.is_none() => {}
                Some(_) if column.can_advance => advanced.push(place),
                Some(sequence) if template.identity => return denied(format!("SELECT, UPDATE ON SEQUENCE {sequence}")),
                _ => {}
            }
            let (read_as, looked_up) = (rules.read_as.clone(), rules.lookup.is_some());
            slots.push(Slot { column: place, header, read_as, looked_up, inserted, updated });
        }
        // A trigger may change any column.
        let recorded = table.columns.iter().enumerate().filter(|(place, column)| match table.triggers {
            true => !column.generated && !column.identity,
            false => slots.iter().any(|slot| slot.updated && slot.column == *place),
        });
        Ok(Self {
            guards: Vec::new(),
            recorded: Some(recorded.map(|(place, _)| place).collect()),
            table: table.clone(),
            mode: template.mode,
            keep_blank: upsert && template.blank == BlankCells::Keep,
            time_zone: target.time_zone.clone(),
            fields,
            slots,
            key: target.key.clone(),
            scope: target.scope.clone(),
            advanced,
            read: rows.input().options.clone(),
            values: target.values.clone(),
        })
    }

    pub fn column(&self, column: usize) -> &Column {
        &self.table.columns[column]
    }

    pub fn slot(&self, column: usize) -> Option<usize> {
        self.slots.iter().position(|slot| slot.column == column)
    }

    pub fn updated(&self) -> impl Iterator<Item = usize> + Clone {
        self.slots.iter().filter(|slot| slot.updated).map(|slot| slot.column)
    }

    /// Whether the file has one of these columns.
    pub fn reads_any(&self, columns: &[usize]) -> bool {
        self.slots.iter().any(|slot| slot.header.is_some() && columns.contains(&slot.column))
    }

    /// SQL for whether the stored row `alias` has the key whose columns have these values.
    pub fn same_key(&self, alias: &str, value: impl Fn(usize) -> String) -> String {
        let pairs = self.key.iter().map(|column| (self.column(*column).of(alias), value(*column)));
        self.key_match(&self.table, &self.key).sql(pairs)
    }

    /// How these of the plan's columns find a row in a table.
    pub fn key_match(&self, table: &Table, columns: &[usize]) -> KeyMatch {
        KeyMatch::new(table, columns.iter().map(|column| &self.column(*column).name))
    }

    /// Whether an empty cell in one of these columns may stand for the stored value.
    pub fn keeps_blank_in(&self, columns: &[usize]) -> bool {
        (self.keep_blank || self.keeps_absent()) && self.updated().any(|column| columns.contains(&column))
    }

    /// Whether a key that a record lacks stands for the stored value.
    pub fn keeps_absent(&self) -> bool {
        self.mode == ImportMode::Upsert && self.read.absent == Some(Absent::Keep)
    }

    /// The columns that make a row's key in receipts. None if that would show a sensitive value.
    pub fn shown_key(&self) -> Vec<usize> {
        let key: Vec<usize> = self.key.iter().copied().filter(|column| !self.scope.contains(column)).collect();
        if key.iter().any(|column| self.fields[*column].sensitive) { Vec::new() } else { key }
    }

    /// The places of the shown key in a line, if lines hold it.
    pub fn key_slots(&self) -> Option<Vec<usize>> {
        self.shown_key().into_iter().map(|column| self.slot(column)).collect()
    }

    /// The columns by which an undo finds a row.
    pub fn row_id(&self) -> Vec<usize> {
        self.table.primary_key().unwrap_or_else(|| self.key.clone())
    }

    /// The columns whose old values an undo record holds.
    pub fn recorded(&self) -> Vec<usize> {
        if let Some(recorded) = &self.recorded {
            return recorded.clone();
        } else if !self.table.triggers {
            return self.updated().collect();
        }
        let writable = |column: &Column| !column.generated && !column.identity && column.can_update;
        (0..self.table.columns.len()).filter(|column| writable(self.column(*column))).collect()
    }

    /// SQL for a digest of all that was written to the row `t`. It holds under [`sql::settings`].
    pub fn fingerprint(&self) -> String {
        let stored = self.table.columns.iter().filter(|column| !column.generated);
        let row = sql::list(stored.map(|column| format!("t.{}", column.quoted())));
        format!("encode(substr(sha256(textsend(ROW({row})::text)), 1, 12), 'base64')")
    }

    /// SQL for these columns of the row `t`, each as text.
    pub fn texts(&self, columns: &[usize]) -> impl Iterator<Item = String> {
        columns.iter().map(|column| sql::as_text(&format!("t.{}", self.column(*column).quoted())))
    }

    pub fn value<'l>(&self, line: &'l str, column: usize) -> Option<Cow<'l, str>> {
        line::value(line, self.slot(column)?).text()
    }

    /// A problem of these columns, with their values. It names those that the file has, since only they can be fixed
    /// there, or else all but the scope's.
    pub fn problem<'v>(
        &self,
        columns: &[usize],
        value: impl Fn(usize) -> Option<Cow<'v, str>>,
        fault: Fault,
    ) -> Problem {
        let in_file = |column: &usize| self.slot(*column).is_some_and(|slot| self.slots[slot].header.is_some());
        let fixable = columns.iter().any(in_file);
        let shown =
            columns.iter().filter(|column| if fixable { in_file(column) } else { !self.scope.contains(column) });
        let cells: Vec<(&Field, Cow<'_, str>)> =
            shown.map(|column| (&self.fields[*column], value(*column).unwrap_or_default())).collect();
        Problem::cells(cells.iter().map(|(field, value)| (*field, &**value)), fault)
    }
}

/// A key as receipts give it: one value as it is, several as a line of CSV. `None` if it cannot serve as one.
pub(crate) fn key_text<'a>(parts: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>) -> Option<String> {
    let composite = parts.len() > 1;
    let mut key = String::new();
    for (place, part) in parts.enumerate() {
        let part = part?;
        key.push_str(if place > 0 { "," } else { "" });
        if composite && part.contains([',', '"']) {
            key.push_str(&sql::ident(&part));
        } else if composite {
            key.push_str(&part);
        } else {
            key = part.into_owned();
        }
    }
    let fits = key.len() <= MAX_KEY_CHARS || key.chars().count() <= MAX_KEY_CHARS;
    (fits && !key.is_empty() && !key.contains('\0')).then_some(key)
}

/// The key in these fields of a line.
pub(crate) fn key_in(line: &str, slots: &[usize]) -> Option<String> {
    key_text(slots.iter().map(|slot| line::value(line, *slot).text()))
}
