//! What the precheck settles about a file and a table, for the write and a later undo.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use waybill_api::Result;
use waybill_imports::ImportMode;
use waybill_sheets::problem::{Fault, Field, Reason};
use waybill_sheets::read::Nesting;
use waybill_sheets::rows::RowReader;
use waybill_sheets::values::ValueOptions;
use waybill_sheets::{Absent, ReadOptions};

use super::children::Child;
use super::fixed::Fixed;
use super::guarding::Guard;
use super::layout::Places;
use super::replacement::Replacement;
use super::scope::ScopeFilter;
use super::shaping::{Formula, Input};
use super::slot::{Slot, denied};
use super::target::Target;
use super::{BlankCells, line};
use crate::catalog::{Column, KeyMatch, Table};
use crate::sql;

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
    /// The fields after those, which only formulas read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<InputField>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Child>,
    /// For a child: the columns by which it refers to its parent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub link: Vec<usize>,
    /// For a child: whether one of its cells is split.
    #[serde(default)]
    pub is_split: bool,
    /// For a child: whether its parent has a scope or a sensitive column.
    #[serde(default)]
    pub has_private_parent: bool,
    /// For the mode `replace`, once the file has been surveyed.
    pub replacement: Option<Replacement>,
    /// The columns that find a stored row, the scope's among them. Empty if the table has no key.
    pub key: Vec<usize>,
    /// The key's index, unless any plain one will do.
    pub key_index: Option<String>,
    pub scope: Vec<usize>,
    /// The columns whose sequences must pass the values written.
    pub advanced: Vec<usize>,
    /// The options that open the same table in the file again.
    pub read: ReadOptions,
    #[serde(default)]
    pub nesting: Nesting,
    pub values: ValueOptions,
    /// What keeps written rows within the scope.
    #[serde(default)]
    pub guards: Vec<Guard>,
    /// The columns whose old values an undo record holds. An older plan does not say.
    pub recorded: Option<Vec<usize>>,
    /// What a sync sets in the rows that the file lacks. With none it deletes them.
    #[serde(default)]
    pub missing: Vec<Fixed>,
    /// The columns that an export's versions speak of.
    #[serde(default)]
    pub versioned: Vec<usize>,
    /// The template's rules. An older plan has none, and leaves them to its precheck.
    #[serde(default)]
    pub rules: Vec<(Formula, String)>,
    /// Whether some of the file's records lack a key.
    #[serde(default)]
    pub lacks_keys: bool,
    /// Whether undo records have PostgreSQL's own hash as their fingerprints. Those of an older plan have SHA-256.
    #[serde(default)]
    pub has_short_fingerprints: bool,
    /// Whether its statements run under the database's styles for values, and these are not [`sql::OWN_STYLES`].
    #[serde(skip)]
    pub has_other_styles: bool,
    /// Whether the file holds the failed rows of an earlier import.
    #[serde(skip)]
    pub is_result: bool,
    /// Makes each precheck of a sync another plan, since one that ran again might not miss the same rows.
    pub scanned_at: Option<SystemTime>,
    /// Of all that its hook has said, which may be something else another time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answers_digest: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct InputField {
    /// Its place among the file's headers.
    pub header: Option<usize>,
    pub field: Field,
    /// Whether it stands for all the headers that name no column.
    pub is_rest: bool,
}

impl Plan {
    /// It has no guards and no children yet. `hooked` are the columns that a hook has set.
    pub(super) fn new(
        target: &Target,
        scope: &ScopeFilter,
        (rows, places): (&RowReader, &Places),
        hooked: &BTreeSet<usize>,
    ) -> Result<Self> {
        let (table, template, sources) = (&target.table, &target.template, &places.sources);
        let header = |(column, sources): (usize, &Vec<usize>)| {
            sources.iter().find_map(|source| rows.place(*source)).filter(|_| target.shaping.formula(column).is_none())
        };
        let headers: Vec<Option<usize>> = sources.iter().enumerate().map(header).collect();
        let input = |(source, input): (&usize, &Input)| InputField {
            header: rows.place(*source),
            field: rows.field(*source).clone(),
            is_rest: matches!(input, Input::Rest(_)),
        };
        let inputs: Vec<InputField> = places.inputs.iter().zip(&target.shaping.inputs).map(input).collect();
        let (mut fields, mut slots, mut advanced) = (Vec::new(), Vec::new(), Vec::new());
        for (place, sources) in sources.iter().enumerate() {
            let label = sql::list(sources.iter().map(|source| &rows.field(*source).label));
            let Field { name, sensitive, .. } = rows.field(places.first + place).clone();
            let sensitive = sensitive || sources.iter().any(|source| rows.field(*source).sensitive);
            fields.push(Field { name, label, sensitive });
            if let Some(slot) = Slot::of(target, scope, (&headers, &inputs, hooked), place)? {
                advanced.extend(slot.advances(target)?.then_some(place));
                slots.push(slot);
            }
        }
        // The failed rows of an earlier import are no whole list.
        let mode = if rows.is_result() { template.mode.keeping_missing() } else { template.mode };
        let missing = target.shaping.missing.clone();
        if let Some(column) = missing.iter().map(|fixed| &table.columns[fixed.column]).find(|it| !it.can_update) {
            return Err(denied(column, format!("UPDATE ON {}", table.quoted())));
        }
        let recorded = table.columns.iter().enumerate().filter(|(place, column)| match () {
            _ if target.deletes => !column.generated,
            // A trigger may change any column.
            _ if table.triggers => !column.generated && !column.identity,
            _ => {
                slots.iter().any(|slot| (slot.updated || slot.follows(&missing)) && slot.column == *place)
                    || missing.iter().any(|fixed| fixed.column == *place)
            }
        });
        Ok(Self {
            guards: Vec::new(),
            recorded: Some(recorded.map(|(place, _)| place).collect()),
            table: table.clone(),
            mode,
            keep_blank: mode.updates() && template.blank == BlankCells::Keep,
            time_zone: target.time_zone.clone(),
            fields,
            slots,
            inputs,
            children: Vec::new(),
            link: target.link.clone(),
            is_split: target.split().is_some(),
            has_private_parent: target.has_private_parent,
            replacement: None,
            key: target.key.clone(),
            key_index: target.key_index.clone(),
            scope: target.scope.clone(),
            advanced,
            read: rows.input().options.clone(),
            nesting: if target.link.is_empty() { rows.input().nesting() } else { Nesting::default() },
            values: target.values.clone(),
            missing,
            versioned: super::version::columns(target),
            rules: target.shaping.checks.clone(),
            lacks_keys: rows.lacks_keys(),
            has_short_fingerprints: true,
            has_other_styles: false,
            is_result: rows.is_result(),
            scanned_at: (mode.removes_missing()).then(SystemTime::now),
            answers_digest: None,
        })
    }

    /// The plan by which rows are removed: a delete of keys, or an update that marks them.
    pub fn for_removals(&self) -> Self {
        let keys = self.slots.iter().filter(|slot| self.key.contains(&slot.column));
        let keys = keys.map(|slot| Slot { creation: None, late_search: None, ..slot.clone() });
        let marks = self.missing.iter().map(|fixed| Slot::updating(fixed.column, self.column(fixed.column)));
        let is_audit = |slot: &&Slot| slot.is_audit && slot.updated && !self.missing.is_empty();
        let audit = self.slots.iter().filter(is_audit).map(|slot| {
            // A row that the file lacks has no cells for a formula to read.
            let reads_cells = slot.formula.as_ref().is_some_and(|formula| formula.inputs().next().is_some());
            Slot { updated: !reads_cells, ..slot.clone() }
        });
        let derived =
            self.slots.iter().filter(|slot| slot.follows(&self.missing) && self.recorded().contains(&slot.column));
        let derived = derived.filter(|slot| !is_audit(slot)).map(|slot| Slot { updated: true, ..slot.clone() });
        let slots = keys.chain(marks).chain(audit).chain(derived).collect();
        let mut plan = Self { slots, inputs: Vec::new(), rules: Vec::new(), ..self.clone() };
        plan.mode = if self.missing.is_empty() { ImportMode::Delete } else { ImportMode::Update };
        (plan.keep_blank, plan.read.absent, plan.advanced) = (false, None, Vec::new());
        plan
    }

    /// Whether it deletes stored rows.
    pub fn deletes(&self) -> bool {
        self.mode.deletes_found() || (self.mode.removes_missing() && self.missing.is_empty())
    }

    /// Whether each of its lines deletes a row.
    pub fn deletes_all(&self) -> bool {
        self.mode.deletes_found()
    }

    /// Itself, and its children's.
    pub fn family(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.children.iter().map(|child| &child.plan))
    }

    pub fn with_other_styles(&mut self) {
        self.has_other_styles = true;
        self.children.iter_mut().for_each(|child| child.plan.has_other_styles = true);
    }

    /// Whether a row may need another of the same file to be written first.
    pub fn refers_to_itself(&self) -> bool {
        self.table.refers_to_itself() || self.slots.iter().any(|slot| slot.late_search.is_some())
    }

    /// Whether it adds rows to a table to which its own rows refer.
    pub fn fills_referenced_table(&self) -> bool {
        let creates = self.slots.iter().any(|slot| slot.creation.is_some());
        creates || !self.children.is_empty() || self.table.refers_to_itself()
    }

    /// Whether keys that differ only in case are one.
    pub fn ignores_case(&self) -> bool {
        let mut terms = self.key_unique().into_iter().flat_map(|unique| &self.table.uniques[unique].terms);
        self.shown_key().iter().any(|column| self.column(*column).type_name == "citext")
            || terms.any(|term| term.contains("lower(") || term.contains("upper("))
    }

    /// How messages speak of the field at this place of a line, with its column unless it is an input.
    pub fn field_of(&self, place: usize) -> (Option<usize>, &Field) {
        match self.slots.get(place) {
            Some(slot) => (Some(slot.column), &self.fields[slot.column]),
            None => (None, &self.inputs[place - self.slots.len()].field),
        }
    }

    /// The columns whose formulas read this input.
    pub fn readers_of(&self, input: usize) -> impl Iterator<Item = usize> {
        let reads = move |slot: &&Slot| slot.formula.as_ref().is_some_and(|it| it.inputs().any(|own| own == input));
        self.slots.iter().filter(reads).map(|slot| slot.column)
    }

    /// The place in a line of the first cell that gives this column its value, with that of its header if the
    /// file has it.
    pub fn cell_of(&self, column: usize) -> Option<(usize, Option<usize>)> {
        let place = self.slot(column)?;
        let (slot, mut inputs) = (&self.slots[place], self.slots[place].formula.iter().flat_map(Formula::inputs));
        let of_input = || inputs.find_map(|input| Some((self.slots.len() + input, Some(self.inputs[input].header?))));
        slot.is_given().then_some((place, slot.header)).or_else(of_input)
    }

    pub fn column(&self, column: usize) -> &Column {
        &self.table.columns[column]
    }

    /// The default of a column that lines have, if some line may leave the column to it.
    pub fn open_default(&self, column: usize) -> Option<&str> {
        let may_lack = self.lacks_keys || self.slots.iter().any(|slot| slot.column == column && slot.is_hooked);
        let column = self.column(column);
        if may_lack { column.default.as_deref() } else { column.default_for_blank() }
    }

    pub fn slot(&self, column: usize) -> Option<usize> {
        self.slots.iter().position(|slot| slot.column == column)
    }

    pub fn updated(&self) -> impl Iterator<Item = usize> + Clone {
        self.slots.iter().filter(|slot| slot.updated).map(|slot| slot.column)
    }

    /// The updated columns in which another value makes a row an update.
    pub fn compared(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().filter(|slot| slot.updated && !slot.is_audit).map(|slot| slot.column)
    }

    pub fn formula(&self, column: usize) -> Option<&Formula> {
        self.slots[self.slot(column)?].formula.as_ref()
    }

    /// These columns, with the derived ones replaced by those that they read.
    pub fn underived(&self, columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut sources = Vec::new();
        for column in columns {
            let reads = |formula: &Formula| {
                let is_own = formula.is_for_insert || formula.inputs().next().is_some();
                formula.reads.iter().copied().chain(is_own.then_some(column)).collect()
            };
            for source in self.formula(column).map_or(vec![column], reads) {
                sources.extend((!sources.contains(&source)).then_some(source));
            }
        }
        sources
    }

    /// The columns that a formula reads, and whose defaults are made up afresh for each new row.
    pub fn drawn(&self) -> Vec<usize> {
        let read = self.slots.iter().flat_map(|slot| &slot.formula).flat_map(|formula| formula.reads.iter().copied());
        BTreeSet::from_iter(read.filter(|column| self.column(*column).volatile)).into_iter().collect()
    }

    /// Whether the file has one of these columns.
    pub fn reads_any(&self, columns: &[usize]) -> bool {
        columns.iter().any(|column| self.cell_of(*column).is_some())
    }

    /// SQL for whether the stored row `alias` has the key whose columns have these values.
    pub fn same_key(&self, alias: &str, value: impl Fn(usize) -> String) -> String {
        let pairs = self.key.iter().map(|column| (self.column(*column).of(alias), value(*column)));
        self.key_match(&self.table, &self.key, self.key_index.as_deref()).sql(alias, pairs)
    }

    /// Whether a trigger may give a new row another key than the file does.
    pub fn has_triggered_key(&self) -> bool {
        self.key.iter().any(|column| self.column(*column).triggered && self.reads_any(&[*column]))
    }

    /// The place of the key's unique index.
    pub fn key_unique(&self) -> Option<usize> {
        self.table.unique_of_key(&self.key, self.key_index.as_deref())
    }

    /// SQL for the key of the stored row `alias` as one text, which is that of an array.
    pub fn identity(&self, alias: &str) -> String {
        let texts = self.key.iter().map(|column| format!("{alias}.{}::text", self.column(*column).quoted()));
        format!("ARRAY[{}]::text", sql::list(texts.map(|text| text + " COLLATE \"C\"")))
    }

    /// How these of the plan's columns find a row in a table.
    pub fn key_match(&self, table: &Table, columns: &[usize], index: Option<&str>) -> KeyMatch {
        KeyMatch::new(table, columns.iter().map(|column| &self.column(*column).name), index)
    }

    /// Whether an empty cell in one of these columns may stand for the stored value.
    pub fn keeps_blank_in(&self, columns: &[usize]) -> bool {
        let mut updated = self.slots.iter().filter(|slot| slot.updated && columns.contains(&slot.column));
        updated.any(|slot| {
            self.keep_blank
                || self.keeps_absent()
                || slot.has_default
                || slot.is_hooked
                || self.column(slot.column).default_for_blank().is_some()
        })
    }

    /// Whether a key that a record lacks stands for the stored value.
    pub fn keeps_absent(&self) -> bool {
        self.mode.updates() && self.read.absent == Some(Absent::Keep)
    }

    /// The columns that make a row's key in receipts. None if that would show a sensitive value.
    pub fn shown_key(&self) -> Vec<usize> {
        let key: Vec<usize> = self.key.iter().copied().filter(|column| !self.scope.contains(column)).collect();
        if !self.link.is_empty() || key.iter().any(|column| self.fields[*column].sensitive) { Vec::new() } else { key }
    }

    /// The places of the shown key in a line, if lines hold it.
    pub fn key_slots(&self) -> Option<Vec<usize>> {
        self.shown_key()
            .into_iter()
            .map(|column| self.slot(column).filter(|_| self.formula(column).is_none()))
            .collect()
    }

    /// The columns by which an undo finds a row.
    pub fn row_id(&self) -> Vec<usize> {
        self.table.primary_key().unwrap_or_else(|| if self.key.is_empty() { &self.link } else { &self.key }.clone())
    }

    /// Whether many rows may have one such id, so that an undo tells them apart by their fingerprints.
    pub fn lacks_row_id(&self) -> bool {
        self.table.primary_key().is_none() && self.key.is_empty()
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

    /// SQL for a digest of all that was written to the row `t`. It holds under the task's [settings](sql::settings).
    pub fn fingerprint(&self) -> String {
        format!("encode(substr(sha256(textsend({})), 1, 12), 'base64')", self.stored_text())
    }

    /// The same for an undo record, which every updated row has, and so must be cheap.
    pub fn undo_fingerprint(&self) -> String {
        match self.has_short_fingerprints {
            true => format!("to_hex({})", self.row_hash()),
            false => self.fingerprint(),
        }
    }

    /// The same as a number.
    pub fn row_hash(&self) -> String {
        format!("hashtextextended({} COLLATE \"C\", 0)", self.stored_text())
    }

    fn stored_text(&self) -> String {
        let stored = self.table.columns.iter().filter(|column| !column.generated);
        self.row_text(stored.map(|column| format!("t.{}", column.quoted())))
    }

    pub fn row_text(&self, values: impl IntoIterator<Item = String>) -> String {
        sql::row_text(values, self.has_other_styles)
    }

    /// SQL for these columns of the row `t`, each as text.
    pub fn texts(&self, columns: &[usize]) -> impl Iterator<Item = String> {
        columns.iter().map(|column| self.column(*column)).map(|column| {
            let value = format!("t.{}", column.quoted());
            match column.base.as_str() {
                // A cast is quicker, and these have none that prints otherwise.
                "text" | "character varying" | "smallint" | "integer" | "bigint" | "numeric" | "uuid" => {
                    value + "::text"
                }
                "boolean" => format!("CASE WHEN {value} THEN 't' WHEN NOT {value} THEN 'f' END"),
                _ if self.has_other_styles => format!("waybill.printed({value})"),
                "date" | "timestamp without time zone" | "timestamp with time zone" => value + "::text",
                _ => sql::as_text(&value),
            }
        })
    }

    pub fn value<'l>(&self, line: &'l str, column: usize) -> Option<Cow<'l, str>> {
        line::value(line, self.cell_of(column).map(|(place, _)| place).or_else(|| self.slot(column))?).text()
    }

    /// A problem of these columns, with their values. It names those that the file has, since only they can be fixed
    /// there, or else all but the scope's.
    pub fn problem<'v>(
        &self,
        columns: &[usize],
        value: impl Fn(usize) -> Option<Cow<'v, str>>,
        fault: Fault,
    ) -> Reason {
        let in_file = |column: &usize| self.cell_of(*column).is_some();
        let fixable = columns.iter().any(in_file);
        let shown = columns.iter().filter(|column| {
            if fixable { in_file(column) } else { !self.scope.contains(column) && !self.link.contains(column) }
        });
        let cells: Vec<(&Field, Cow<'_, str>)> =
            shown.map(|column| (&self.fields[*column], value(*column).unwrap_or_default())).collect();
        let fault = match self.table.comment_on(columns, &fault) {
            Some(comment) => Fault::Commented { comment: comment.clone(), fault: fault.into() },
            None => fault,
        };
        Reason::cells(cells.iter().map(|(field, value)| (*field, &**value)), fault)
    }
}
