//! The stage that finds the rows of the file which a lookup names, where the table does not have them yet.

use std::sync::Arc;

use waybill_api::Result;
use waybill_imports::Row as _;
use waybill_sheets::problem::Fault;
use waybill_sheets::rows::{Digest, FirstRows};

use super::row::{Parent, Row};
use crate::import::Duplicates;
use crate::import::destination::Import;
use crate::import::line::{self, Value};
use crate::import::lookup::Lookup;
use crate::import::plan::Plan;

/// Stands for the number of the row that has a name which several have.
const SEVERAL: u32 = 0;

pub(super) struct LateNames<'a> {
    import: &'a Arc<Import>,
    plan: &'a Plan,
    /// The place of the claim by which each row that loads has its own number.
    claim: usize,
    /// The row with each name, once any is needed.
    bearers: Option<FirstRows>,
}

impl<'a> LateNames<'a> {
    pub fn new(import: &'a Arc<Import>, plan: &'a Plan, claim: usize) -> Self {
        Self { import, plan, claim, bearers: None }
    }

    /// Makes each row that is named the parent of the one that names it.
    pub async fn check(&mut self, rows: &mut [Row]) -> Result<()> {
        let plan = self.plan;
        for (field, column, lookup) in lookups(self.import, plan) {
            for row in rows.iter_mut().filter(|row| row.cells.uncreated.contains(&column)) {
                let Value::Uncreated(name) = line::value(&row.line, field) else { continue };
                let (digest, typed) = (digest(lookup, field, &name), name.replace('\t', ", "));
                if self.bearers.is_none() {
                    self.bearers = Some(self.scan().await?);
                }
                let fault = match self.bearers.as_ref().and_then(|bearers| bearers.get(digest)) {
                    None => lookup.not_found(),
                    Some(SEVERAL) => Fault::LookupAmbiguous { lookup: lookup.text.clone() },
                    Some(bearer) => {
                        let (claim, token) = (self.claim, row.probed.tokens.len());
                        row.probed.tokens.push(Some(bearer.to_string()));
                        row.probed.parents.push(Parent { columns: vec![column], claim, token, is_needed: true });
                        row.cells.typed.push((column, typed));
                        continue;
                    }
                };
                row.fail_cell(plan, column, typed, fault);
                row.set(field, &Value::Null);
            }
        }
        Ok(())
    }

    async fn scan(&self) -> Result<FirstRows> {
        let (plan, duplicates) = (self.plan, self.import.target.template.duplicates);
        let (mut reading, mut bearers) = (self.import.scan().await?, FirstRows::default());
        while let Some(blocks) = reading.next().await {
            for (field, _, lookup) in lookups(self.import, plan) {
                let searched: Vec<usize> = lookup.searches_in(&plan.table).collect();
                // Of the rows that repeat a unique value, only one loads.
                let is_unique = plan.table.unique_within(&[&searched[..], &plan.scope].concat()).is_some();
                for row in blocks.iter().flatten().filter(|row| row.is_data()) {
                    let parts: Option<Vec<_>> = searched.iter().map(|column| plan.value(&row.line, *column)).collect();
                    let digest = match parts.as_deref() {
                        None => continue,
                        Some([name]) => digest(lookup, field, name),
                        Some(parts) => digest(lookup, field, &line::from_texts(parts.iter().map(|it| Some(&**it)))),
                    };
                    match bearers.get(digest) {
                        Some(_) if !is_unique => bearers.claim(digest, SEVERAL),
                        Some(_) if duplicates != Duplicates::Last => {}
                        _ => bearers.claim(digest, row.number()),
                    }
                }
            }
        }
        reading.finish().await.map(|_| bearers)
    }
}

/// Each with its field and its column.
fn lookups<'a>(import: &'a Import, plan: &'a Plan) -> impl Iterator<Item = (usize, usize, &'a Lookup)> {
    let slots = plan.slots.iter().enumerate().filter(|(_, slot)| slot.late_search.is_some());
    slots.filter_map(|(field, slot)| Some((field, slot.column, import.target.rules[slot.column].lookup.as_ref()?)))
}

fn digest(lookup: &Lookup, field: usize, name: &str) -> Digest {
    if lookup.ignores_case { Digest::of(&name.to_lowercase(), field) } else { Digest::of(name, field) }
}
