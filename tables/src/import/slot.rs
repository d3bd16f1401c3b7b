//! The fields of a line: which columns an import writes, and how.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use waybill_api::{Error, Result};
use waybill_imports::{self as imports, Absent, Found};
use waybill_sheets::values::ColumnType;

use super::fixed::Fixed;
use super::lookup::{Creation, Lookup, Recheck, Search};
use super::plan::InputField;
use super::scope::ScopeFilter;
use super::shaping::Formula;
use super::target::Target;
use crate::catalog::Column;

/// One field of a line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub column: usize,
    /// Its place among the file's headers. What the scope or the template fills has none.
    pub header: Option<usize>,
    /// Whether it has no header, and a hook has given it values.
    #[serde(default)]
    pub is_hooked: bool,
    pub read_as: ColumnType,
    pub looked_up: bool,
    pub inserted: bool,
    pub updated: bool,
    /// Whether it is written with a row that changes, and is no change itself, as `updated_by` is.
    #[serde(default, rename = "is_stamp")]
    pub is_audit: bool,
    /// Whether the template has a default for its empty cells.
    #[serde(default)]
    pub has_default: bool,
    /// What gives its value, in place of the field.
    pub formula: Option<Formula>,
    pub creation: Option<Creation>,
    /// For a lookup: what tells the names that no longer belong to their keys.
    pub recheck: Option<Recheck>,
    /// For a lookup in its own table: what finds the rows that the same file brings.
    pub late_search: Option<Search>,
}

impl Slot {
    /// Whether the rows bring its values, from the file or from a hook.
    pub fn is_given(&self) -> bool {
        self.header.is_some() || self.is_hooked
    }

    /// Whether its cells are stored as the text that they are.
    pub fn is_text(&self) -> bool {
        matches!(self.read_as, ColumnType::Text { .. }) && !self.looked_up
    }

    /// Whether it may hold the name of a row that the table does not have yet.
    pub fn names_new_rows(&self) -> bool {
        self.creation.is_some() || self.late_search.is_some()
    }

    /// A field that the file does not have.
    pub fn updating(place: usize, column: &Column) -> Self {
        Self {
            column: place,
            header: None,
            is_hooked: false,
            read_as: column.read_as(),
            looked_up: false,
            inserted: true,
            updated: true,
            is_audit: false,
            has_default: false,
            formula: None,
            creation: None,
            recheck: None,
            late_search: None,
        }
    }

    /// The column's field, if lines have one. `headers` are the places of all columns in the file, and `hooked` the columns
    /// that a hook has set.
    pub fn of(
        target: &Target,
        scope: &ScopeFilter,
        (headers, inputs, hooked): (&[Option<usize>], &[InputField], &BTreeSet<usize>),
        place: usize,
    ) -> Result<Option<Self>> {
        let (table, mode, shaping) = (&target.table, target.template.mode, &target.shaping);
        let (column, rules, header) = (&table.columns[place], &target.rules[place], headers[place]);
        let (is_key, formula) = (target.key.contains(&place), shaping.formula(place));
        let is_given = |column: usize| headers[column].is_some() || hooked.contains(&column);
        let has_input = |formula: &Formula| formula.inputs().any(|input| inputs[input].header.is_some());
        // What it derives from alone is not in the file, so it is like any column that the file lacks.
        let is_lacking =
            |formula: &Formula| formula.reads.is_empty() && formula.inputs().next().is_some() && !has_input(formula);
        let is_needed = rules.written.rest && column.not_null && column.default.is_none();
        if formula.is_some_and(is_lacking) && !is_needed {
            return Ok(None);
        }
        let is_derived_anew = |formula: &Formula| {
            (formula.reads.is_empty() && formula.inputs().next().is_none())
                || has_input(formula)
                || formula
                    .reads
                    .iter()
                    .any(|read| (is_given(*read) || shaping.fixed(*read).is_some()) && !target.key.contains(read))
        };
        let is_set = is_given(place)
            || shaping.fixed(place).is_some()
            || formula.filter(|it| !it.is_for_insert).is_some_and(is_derived_anew);
        let is_filled = rules.default.is_some()
            || target.scope.contains(&place)
            || target.link.contains(&place)
            || shaping.fills(place);
        let is_wanted = match (mode.found(), mode.absent()) {
            (Found::Delete, _) => is_key && (is_set || is_filled),
            (_, Absent::Fail) => is_set || (is_key && is_filled),
            _ => is_set || is_filled,
        };
        if !is_wanted {
            return Ok(None);
        }
        let inserted = !is_given(place) || !target.is_numbered(place);
        let updated =
            mode.updates() && inserted && is_set && !column.identity && !is_key && !table.is_in_primary_key(place);
        if inserted && mode.inserts() && !column.can_insert {
            return Err(denied(column, format!("INSERT ON {}", table.quoted())));
        } else if updated && !column.can_update {
            return Err(denied(column, format!("UPDATE ON {}", table.quoted())));
        }
        // A row that a delete or an update is to find cannot refer to one that does not exist yet.
        let creating = rules.lookup.as_ref().filter(|lookup| lookup.creates && (mode.inserts() || !is_key));
        let is_audit = |column: usize| shaping.audit.iter().any(|stamp| stamp.column == column);
        // The import may itself rename the rows of its own table.
        let is_renamed = |lookup: &Lookup| {
            mode.updates() && lookup.searches_in(table).any(|column| is_given(column) && !target.key.contains(&column))
        };
        let may_be_late = |lookup: &&Lookup| {
            let mut searched = lookup.searches_in(table).peekable();
            let is_spelt = |column: usize| is_given(column) && target.rules[column].lookup.is_none();
            searched.peek().is_some() && searched.all(is_spelt) && mode.inserts() && !is_key && target.link.is_empty()
        };
        Ok(Some(Self {
            late_search: rules.lookup.as_ref().filter(may_be_late).map(|lookup| lookup.search(table, scope)),
            column: place,
            header,
            is_hooked: header.is_none() && is_given(place),
            read_as: rules.read_as.clone(),
            looked_up: rules.lookup.is_some(),
            inserted,
            updated,
            is_audit: is_audit(place) || formula.is_some_and(|formula| formula.reads.iter().copied().any(is_audit)),
            has_default: rules.default.is_some(),
            formula: formula.cloned(),
            creation: creating.map(|lookup| lookup.creation(table, scope)),
            recheck: rules
                .lookup
                .as_ref()
                .filter(|lookup| !is_renamed(lookup))
                .map(|lookup| lookup.recheck(table, scope)),
        }))
    }

    /// Whether it is derived from one of these marks.
    pub fn follows(&self, marks: &[Fixed]) -> bool {
        let formula = self.formula.iter().filter(|formula| formula.inputs().next().is_none() && !formula.is_for_insert);
        formula.flat_map(|formula| &formula.reads).any(|read| marks.iter().any(|mark| mark.column == *read))
    }

    /// Whether its column's sequence must pass the values written.
    pub fn advances(&self, target: &Target) -> Result<bool> {
        let column = &target.table.columns[self.column];
        match &column.sequence {
            Some(_) if !self.inserted || !self.is_given() || !target.template.mode.inserts() => Ok(false),
            Some(sequence) if !column.can_advance && target.template.identity => {
                Err(denied(column, format!("SELECT, UPDATE ON SEQUENCE {sequence}")))
            }
            _ => Ok(column.sequence.is_some() && column.can_advance),
        }
    }
}

pub(super) fn denied(column: &Column, grant: String) -> Error {
    let name = &column.name;
    let message = message!(no_right_to_column, name);
    imports::abort_for("permission", message, format!("GRANT {grant}"))
}
