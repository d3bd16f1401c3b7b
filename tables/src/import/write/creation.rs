//! Creates the rows that a lookup has not found.

use std::collections::HashMap;

use sqlx::PgConnection;

use super::Writer;
use crate::import::line;
use crate::import::line::Value;
use crate::import::refusal::Refusal;
use crate::import::slot::Slot;

impl Writer<'_> {
    /// The lines with keys in place of the names in the `wanted` slots, or `None` if there are no such names.
    pub(super) async fn create_named(
        &self,
        tx: &mut PgConnection,
        lines: &[&str],
        wanted: impl Fn(&Slot) -> bool,
    ) -> Result<Option<Vec<String>>, Refusal> {
        let mut keyed: Option<Vec<String>> = None;
        for (field, slot) in self.plan.slots.iter().enumerate() {
            let Some(creation) = slot.creation.as_ref().filter(|_| wanted(slot)) else { continue };
            let (mut names, mut places, mut needs) = (Vec::new(), HashMap::new(), Vec::new());
            for (place, line) in lines.iter().enumerate() {
                if let Value::Uncreated(name) = line::value(line, field) {
                    let known = *places.entry(name.clone()).or_insert(names.len());
                    names.extend((known == names.len()).then_some(name));
                    needs.push((place, known));
                }
            }
            if needs.is_empty() {
                continue;
            }
            let keys = creation.keys(tx, &names.iter().map(|name| &**name).collect::<Vec<_>>()).await?;
            let keyed = keyed.get_or_insert_with(|| lines.iter().map(|line| (*line).to_owned()).collect());
            for (place, known) in needs {
                let key = keys[known].clone().map_err(|fault| Refusal::Fault(vec![slot.column], fault).at(place))?;
                keyed[place] = line::with_value(&keyed[place], field, &Value::Text(key.into()));
            }
        }
        Ok(keyed)
    }
}

/// The lines that [`Writer::create_named`] has made, or else those that it was given.
pub(super) fn or_given<'a>(keyed: &'a Option<Vec<String>>, given: &[&'a str]) -> Vec<&'a str> {
    keyed.as_ref().map_or_else(|| given.to_vec(), |keyed| keyed.iter().map(String::as_str).collect())
}
