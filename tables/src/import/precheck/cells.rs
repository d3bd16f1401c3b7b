//! What only the database can say about single cells: whether its types take them, and what lookups find.

use std::collections::{HashMap, HashSet};

use sqlx::PgConnection;
use waybill_api::Result;
use waybill_sheets::problem::Fault;

use super::row::Row;
use super::spellings::Spellings;
use crate::catalog::{Column, column};
use crate::import::destination::Import;
use crate::import::line::{self, Value};
use crate::import::lookup::{Lookup, Search};
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::import::rules::Rules;
use crate::sql;

/// How much each lookup remembers of the names that it has met.
const REMEMBERED_BYTES: usize = 8 << 20;
const BYTES_PER_NAME: usize = 128;

pub(super) struct Cells<'a> {
    import: &'a Import,
    plan: &'a Plan,
    spellings: Spellings<'a>,
    /// Slots, with the column whose type their text must fit.
    typed: Vec<(usize, &'a Column)>,
    lookups: Vec<LookupCache<'a>>,
}

struct LookupCache<'a> {
    slot: usize,
    lookup: &'a Lookup,
    search: Search,
    /// Whether its names come from headers of their own, whose types nothing has checked yet.
    has_parts: bool,
    known: HashMap<String, Found>,
    bytes: usize,
    /// The first spelling of each name that is to be created, by what all its spellings have in common.
    spellings: HashMap<String, String>,
}

enum Found {
    Key(String),
    /// A row of this name is to be created.
    Uncreated(String),
    Fault(Fault),
}

impl<'a> Cells<'a> {
    /// `matches` says whether lines are matched with stored rows.
    pub fn new(import: &'a Import, plan: &'a Plan, matches: bool) -> Self {
        let (mut typed, mut lookups) = (Vec::new(), Vec::new());
        for (place, slot) in plan.slots.iter().enumerate() {
            let Rules { lookup, written, .. } = &import.target.rules[slot.column];
            let (column, has_parts) =
                (lookup.as_ref().map_or(plan.column(slot.column), Lookup::first_searched), !written.by.is_empty());
            typed.extend((slot.is_given() && column.needs_database() && !has_parts).then_some((place, column)));
            lookups.extend(lookup.as_ref().map(|lookup| LookupCache {
                slot: place,
                lookup,
                search: lookup.search(&plan.table, &import.scope),
                has_parts,
                known: HashMap::new(),
                bytes: 0,
                spellings: HashMap::new(),
            }));
        }
        Self { import, plan, spellings: Spellings::new(plan, matches), typed, lookups }
    }

    pub async fn check(&mut self, rows: &mut [Row]) -> Result<()> {
        let compares = rows.iter().any(|row| self.spellings.is_needed(row));
        if rows.is_empty() || (!compares && self.typed.is_empty() && self.lookups.is_empty()) {
            return Ok(());
        }
        // Short transactions hold back neither vacuum nor DDL, and none waits for a second connection.
        let mut tx = sql::reading(&self.import.source, &self.plan.time_zone).await?;
        self.check_types(&mut tx, rows).await?;
        for lookup in &mut self.lookups {
            lookup.learn(&mut tx, rows, self.plan).await?;
            rows.iter_mut().for_each(|row| lookup.apply(row, self.plan));
        }
        if compares {
            self.spellings.compare(&mut tx, rows).await?;
        }
        Ok(tx.rollback().await?)
    }

    async fn check_types(&self, tx: &mut PgConnection, rows: &mut [Row]) -> Result<()> {
        let plan = self.plan;
        for (slot, column) in &self.typed {
            let texts = distinct(rows, *slot, |_| true);
            let values = || texts.iter().map(|text| Some(text.into())).collect();
            let mut faults = HashMap::new();
            // A date inside an array or a range is not guessed at, so it must have its year first.
            let is_nested = !column.domain
                && ["date", "timestamp", "ts"]
                    .iter()
                    .any(|it| column.type_name.trim_start_matches('_').starts_with(it));
            if is_nested {
                sql::run(tx, "SAVEPOINT dates; SET LOCAL DateStyle = YMD").await?;
            }
            for place in column::inexact(tx, column, values()).await? {
                faults.insert(&texts[place], Fault::Inexact { type_name: column.declared.clone() });
            }
            for place in column::invalid(tx, column, values()).await? {
                faults.insert(&texts[place], Fault::InvalidValue { type_name: column.declared.clone() });
            }
            if is_nested {
                sql::run(tx, "ROLLBACK TO dates").await?;
            }
            for row in rows.iter_mut().filter(|_| !faults.is_empty()) {
                if let Some((text, fault)) = text_in(row, *slot).and_then(|text| faults.get_key_value(&text)) {
                    row.fail_cell(plan, plan.slots[*slot].column, String::clone(text), fault.clone());
                    row.set(*slot, &Value::Null);
                }
            }
        }

        Ok(())
    }
}

impl LookupCache<'_> {
    async fn learn(&mut self, tx: &mut PgConnection, rows: &[Row], plan: &Plan) -> Result<()> {
        if self.bytes > REMEMBERED_BYTES {
            (self.known, self.bytes) = (HashMap::new(), 0);
        }
        let new = distinct(rows, self.slot, |name| !self.known.contains_key(name));
        self.bytes += new.iter().map(|name| name.len() + BYTES_PER_NAME).sum::<usize>();
        let mut names: Vec<&str> = new.iter().map(String::as_str).collect();
        for (part, column) in self.lookup.searched().enumerate().filter(|_| self.has_parts && !new.is_empty()) {
            let values = self.search.arrays(&names).swap_remove(part);
            for unfit in column::invalid(tx, column, values).await?.into_iter().rev() {
                let fault = Fault::InvalidValue { type_name: column.declared.clone() };
                self.known.insert(names.remove(unfit).to_owned(), Found::Fault(fault));
            }
        }
        if names.is_empty() {
            return Ok(());
        }
        let mut keys = self.search.find(tx, &names).await.map_err(|error| refusal::of_task(error, plan))?;
        let slot = &plan.slots[self.slot];
        let column = plan.column(slot.column);
        if !self.lookup.always_fits(column) {
            let places: Vec<usize> = (0..keys.len()).filter(|place| keys[*place].is_ok()).collect();
            let found = places.iter().map(|place| keys[*place].clone().ok().map(Into::into)).collect();
            for unfit in column::invalid(tx, column, found).await? {
                keys[places[unfit]] = Err(self.lookup.unfit_for(column));
            }
        }
        let is_created =
            |key: &Result<String, Fault>| slot.names_new_rows() && matches!(key, Err(Fault::LookupNotFound { .. }));
        let created: Vec<&str> =
            names.iter().zip(&keys).filter(|(_, key)| is_created(key)).map(|(name, _)| *name).collect();
        let mut spellings = match &created[..] {
            [] => Vec::new().into_iter(),
            created => self.lookup.spellings(tx, &self.search.arrays(created)).await?.into_iter(),
        };
        for (name, key) in names.into_iter().zip(keys) {
            let found = match key {
                _ if is_created(&key) => {
                    let first = self.spellings.entry(spellings.next().unwrap_or_default());
                    Found::Uncreated(first.or_insert_with(|| name.to_owned()).clone())
                }
                Ok(key) => Found::Key(key),
                Err(fault) => Found::Fault(fault),
            };
            self.known.insert(name.to_owned(), found);
        }
        Ok(())
    }

    fn apply(&self, row: &mut Row, plan: &Plan) {
        let column = plan.slots[self.slot].column;
        let Some((name, found)) = text_in(row, self.slot).and_then(|name| self.known.get_key_value(&name)) else {
            return;
        };
        let typed = sql::list(self.search.arrays(&[name]).into_iter().flatten().flatten());
        let is_fallback = matches!(line::value(&row.line, self.slot), Value::Fallback(_));
        let value = match found {
            Found::Key(key) if is_fallback => Value::Fallback(key.into()),
            Found::Key(key) => Value::Text(key.into()),
            Found::Uncreated(name) if !is_fallback => {
                row.cells.uncreated.push(column);
                Value::Uncreated(name.into())
            }
            Found::Uncreated(_) | Found::Fault(_) => {
                let fault = if let Found::Fault(fault) = found { fault.clone() } else { self.search.not_found() };
                row.fail_cell(plan, column, typed, fault);
                return row.set(self.slot, &Value::Null);
            }
        };
        if plan.slots[self.slot].recheck.is_some() && matches!(found, Found::Key(_)) {
            row.premises.names.push((self.slot, name.clone()));
        }
        row.cells.typed.push((column, typed));
        row.set(self.slot, &value);
    }
}

fn text_in(row: &Row, slot: usize) -> Option<String> {
    line::value(&row.line, slot).text().map(Into::into)
}

/// In the order of the file.
fn distinct(rows: &[Row], slot: usize, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let (texts, mut seen) = (rows.iter().filter_map(|row| line::value(&row.line, slot).text()), HashSet::new());
    texts.filter(|text| wanted(text) && seen.insert(text.clone())).map(Into::into).collect()
}
