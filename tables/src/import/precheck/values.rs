//! What only the database can say about single cells: whether its types take them, and what lookups find.

use std::collections::{HashMap, HashSet};

use sqlx::PgConnection;
use waybill_api::Result;
use waybill_sheets::problem::Fault;

use super::draft::Draft;
use crate::catalog::{Column, validity};
use crate::import::line::{self, Value};
use crate::import::lookup::Lookup;
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;

/// How much each lookup remembers of the names that it has met.
const REMEMBERED_BYTES: usize = 8 << 20;
const BYTES_PER_NAME: usize = 128;

pub(super) struct Values<'a> {
    plan: &'a Plan,
    scope_filter: &'a ScopeFilter,
    /// Slots, with the column whose type their text must fit.
    typed: Vec<(usize, &'a Column)>,
    lookups: Vec<Names<'a>>,
}

struct Names<'a> {
    slot: usize,
    lookup: &'a Lookup,
    known: HashMap<String, Result<String, Fault>>,
    bytes: usize,
}

impl<'a> Values<'a> {
    pub fn new(target: &'a Target, plan: &'a Plan, scope_filter: &'a ScopeFilter) -> Self {
        let (mut typed, mut lookups) = (Vec::new(), Vec::new());
        for (place, slot) in plan.slots.iter().enumerate() {
            let lookup = target.rules[slot.column].lookup.as_ref();
            let column = lookup.map_or(plan.column(slot.column), Lookup::searched);
            typed.extend((slot.header.is_some() && column.needs_database()).then_some((place, column)));
            lookups.extend(lookup.map(|lookup| Names { slot: place, lookup, known: HashMap::new(), bytes: 0 }));
        }
        Self { plan, scope_filter, typed, lookups }
    }

    pub fn is_idle(&self) -> bool {
        self.typed.is_empty() && self.lookups.is_empty()
    }

    pub async fn check(&mut self, tx: &mut PgConnection, drafts: &mut [Draft]) -> Result<()> {
        let plan = self.plan;
        for (slot, column) in &self.typed {
            let texts = distinct(drafts, *slot, |_| true);
            let values = || texts.iter().map(|text| Some(text.into())).collect();
            let mut faults = HashMap::new();
            for place in validity::inexact(tx, column, values()).await? {
                faults.insert(&texts[place], Fault::Inexact { type_name: column.declared.clone() });
            }
            for place in validity::invalid(tx, column, values()).await? {
                faults.insert(&texts[place], Fault::InvalidValue { type_name: column.declared.clone() });
            }
            for draft in drafts.iter_mut().filter(|_| !faults.is_empty()) {
                if let Some((text, fault)) = text_in(draft, *slot).and_then(|text| faults.get_key_value(&text)) {
                    draft.fail_cell(plan, plan.slots[*slot].column, String::clone(text), fault.clone());
                    draft.set(*slot, &Value::Null);
                }
            }
        }
        for names in &mut self.lookups {
            names.learn(tx, drafts, plan, self.scope_filter).await?;
            drafts.iter_mut().for_each(|draft| names.apply(draft, plan));
        }
        Ok(())
    }
}

impl Names<'_> {
    async fn learn(
        &mut self,
        tx: &mut PgConnection,
        drafts: &[Draft],
        plan: &Plan,
        scope_filter: &ScopeFilter,
    ) -> Result<()> {
        if self.bytes > REMEMBERED_BYTES {
            (self.known, self.bytes) = (HashMap::new(), 0);
        }
        let new = distinct(drafts, self.slot, |name| !self.known.contains_key(name));
        if !new.is_empty() {
            let found = self.lookup.find(tx, &new, &plan.table, scope_filter).await;
            let mut keys = found.map_err(|error| refusal::of_task(error, plan))?;
            let column = plan.column(plan.slots[self.slot].column);
            if !self.lookup.always_fits(column) {
                let places: Vec<usize> = (0..keys.len()).filter(|place| keys[*place].is_ok()).collect();
                let found = places.iter().map(|place| keys[*place].clone().ok().map(Into::into)).collect();
                for unfit in validity::invalid(tx, column, found).await? {
                    keys[places[unfit]] = Err(self.lookup.unfit_for(column));
                }
            }
            self.bytes += new.iter().map(|name| name.len() + BYTES_PER_NAME).sum::<usize>();
            self.known.extend(new.into_iter().zip(keys));
        }
        Ok(())
    }

    fn apply(&self, draft: &mut Draft, plan: &Plan) {
        let column = plan.slots[self.slot].column;
        let Some((name, found)) = text_in(draft, self.slot).and_then(|name| self.known.get_key_value(&name)) else {
            return;
        };
        let value = match found {
            Ok(key) => {
                draft.typed.push((column, name.clone()));
                let is_fallback = matches!(line::value(&draft.line, self.slot), Value::Fallback(_));
                if is_fallback { Value::Fallback(key.into()) } else { Value::Text(key.into()) }
            }
            Err(fault) => {
                draft.fail_cell(plan, column, name.clone(), fault.clone());
                Value::Null
            }
        };
        draft.set(self.slot, &value);
    }
}

fn text_in(draft: &Draft, slot: usize) -> Option<String> {
    line::value(&draft.line, slot).text().map(Into::into)
}

fn distinct(drafts: &[Draft], slot: usize, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let texts = drafts.iter().filter_map(|draft| line::value(&draft.line, slot).text());
    texts.filter(|text| wanted(text)).collect::<HashSet<_>>().into_iter().map(Into::into).collect()
}
