//! Which header of a file stands for which column.

use std::collections::HashMap;

use serde_json::json;
use waybill_api::{Error, Result};

use super::sql;
use super::target::Target;
use crate::problem::shorten;
use crate::read::normalize;
use crate::write::is_added_header;

const LISTED_HEADERS: usize = 30;

/// The names under which a table's columns are known.
pub(super) struct Names<'t> {
    target: &'t Target,
    /// The owner's own choices. `None` passes a header over.
    chosen: HashMap<&'t str, Option<usize>>,
    templated: HashMap<String, usize>,
    /// From names, then from comments. `None` where several columns share one.
    catalogued: [HashMap<String, Option<usize>>; 2],
}

/// What a file's headers mean.
pub(super) struct Mapping {
    /// For each column, the place of its header.
    pub places: Vec<Option<usize>>,
    pub warnings: Vec<String>,
}

impl<'t> Names<'t> {
    pub fn new(target: &'t Target) -> Result<Self> {
        let table = &target.table;
        let (mut templated, mut catalogued) = (HashMap::new(), [HashMap::new(), HashMap::new()]);
        for (place, column) in table.columns.iter().enumerate().filter(|(place, _)| !target.is_barred(*place)) {
            for header in &target.rules[place].written.headers {
                if let Some(other) = templated.insert(normalize(header), place).filter(|other| *other != place) {
                    let (one, other) = (&table.columns[other].name, &column.name);
                    return Err(Error::reject(format!("the header {header:?} is given to both `{one}` and `{other}`")));
                }
            }
            for (names, name) in catalogued.iter_mut().zip([Some(&column.name), column.comment.as_ref()]) {
                if let Some(name) = name {
                    names.entry(normalize(name)).and_modify(|shared| *shared = None).or_insert(Some(place));
                }
            }
        }
        let mut chosen = HashMap::new();
        for (header, column) in &target.settings.headers {
            let column = (!column.is_empty()).then(|| chosen_column(target, column)).transpose()?;
            chosen.insert(header.trim(), column);
        }
        Ok(Self { target, chosen, templated, catalogued })
    }

    pub fn column(&self, header: &str) -> Option<usize> {
        if let Some(chosen) = self.chosen.get(header) {
            return *chosen;
        }
        let name = normalize(header);
        let exact = || self.target.table.position(header.strip_suffix(" *").unwrap_or(header));
        let exact = || exact().filter(|column| !self.target.is_barred(*column));
        let catalogued = || self.catalogued.iter().find_map(|names| *names.get(&name)?);
        self.templated.get(&name).copied().or_else(exact).or_else(catalogued)
    }

    /// Fails the task, with what a client needs to offer a mapping, unless the headers can be imported.
    pub fn map(&self, headers: &[String]) -> Result<Mapping> {
        let (target, table) = (self.target, &self.target.table);
        let mut places: Vec<Option<usize>> = vec![None; table.columns.len()];
        let (mut faults, mut warnings, mut unknown) = (Vec::new(), Vec::new(), Vec::<&String>::new());
        for (place, header) in headers.iter().enumerate() {
            let shown = shorten(header);
            match self.column(header) {
                _ if header.is_empty() => {}
                None if is_added_header(header) || self.chosen.contains_key(header.as_str()) => {}
                None if unknown.contains(&header) => faults.push(format!("the header \"{shown}\" is repeated")),
                None => unknown.push(header),
                Some(column) if !target.is_read(column) => {
                    let filler = if table.columns[column].generated { "the database" } else { "the task's scope" };
                    warnings.push(format!("the column \"{shown}\" was not read: its values come from {filler}"));
                }
                Some(column) => match places[column].replace(place).map(|first| &headers[first]) {
                    Some(first) if first == header => faults.push(format!("the header \"{shown}\" is repeated")),
                    Some(first) => faults.push(format!(
                        "the headers \"{}\" and \"{shown}\" both stand for the column {}",
                        shorten(first),
                        table.columns[column].name
                    )),
                    None => {}
                },
            }
        }
        let unfilled: Vec<usize> =
            (0..places.len()).filter(|column| places[*column].is_none() && target.is_read(*column)).collect();
        let missing: Vec<usize> = unfilled.iter().copied().filter(|column| target.is_needed(*column)).collect();
        faults.extend(missing.iter().map(|column| self.lack(*column)));
        faults.extend(unknown.iter().filter_map(|header| self.misspelling(header, &unfilled)));
        if faults.is_empty() && places.iter().all(Option::is_none) {
            faults.push(format!("no header names a column of {table}"));
        }
        if !faults.is_empty() {
            return Err(self.refusal(faults, headers, &missing));
        }
        if !unknown.is_empty() {
            let lacks =
                if target.template().only.is_some() { "this import takes".into() } else { format!("{table} has") };
            warnings.push(format!("not imported, as {lacks} no such column: {}", listed(unknown)));
        }
        Ok(Mapping { places, warnings })
    }

    fn lack(&self, column: usize) -> String {
        let name = &self.target.table.columns[column].name;
        let alias = self.target.rules[column].written.headers.first();
        let name = alias.map_or_else(|| name.clone(), |header| format!("{name} (\"{header}\")"));
        if self.target.is_required(column) {
            format!("the required column {name} is missing")
        } else {
            format!("the key column {name} is missing: add it, or name another key with --key")
        }
    }

    fn misspelling(&self, header: &str, unfilled: &[usize]) -> Option<String> {
        let found = normalize(header);
        let names = unfilled.iter().filter(|column| !self.target.is_numbered(**column)).flat_map(|column| {
            let facts = &self.target.table.columns[*column];
            self.target.rules[*column].written.headers.iter().chain([&facts.name]).chain(&facts.comment)
        });
        let (_, name) = names.filter_map(|name| Some((slips(&found, &normalize(name))?, name))).min()?;
        Some(format!("the header \"{}\" is unknown: did you mean \"{}\"?", shorten(header), shorten(name)))
    }

    fn refusal(&self, mut faults: Vec<String>, headers: &[String], missing: &[usize]) -> Error {
        let name = |column: usize| &self.target.table.columns[column].name;
        let found: Vec<&String> = headers.iter().filter(|header| !header.is_empty()).collect();
        let columns = (0..self.target.table.columns.len()).filter(|column| self.target.is_read(*column));
        let data = json!({
            "code": "headers",
            "found": found,
            "missing": missing.iter().copied().map(name).collect::<Vec<_>>(),
            "columns": columns.map(name).collect::<Vec<_>>(),
        });
        faults.dedup();
        faults.truncate(LISTED_HEADERS);
        Error::abort(format!("{} (the file has {})", faults.join("; "), listed(found))).data(data)
    }
}

/// The column that the owner has chosen for a header. The refusal names none that the template bars.
fn chosen_column(target: &Target, name: &str) -> Result<usize> {
    let table = &target.table;
    let open = || (0..table.columns.len()).filter(|column| !target.is_barred(*column));
    let named = |name: &str| open().find(|column| table.columns[*column].name == name);
    named(name).or_else(|| named(&name.to_lowercase())).ok_or_else(|| {
        let known = sql::list(open().map(|column| &table.columns[column].name));
        Error::reject(format!("`headers` names {name:?}, which is no column of {table}: it has {known}"))
    })
}

/// How many slips of the hand part two names, if so few that one is probably meant as the other.
fn slips(one: &str, other: &str) -> Option<usize> {
    let (length, other_length) = (one.chars().count(), other.chars().count());
    let tolerated = (length.max(other_length) / 4).min(2);
    let number = |name: &str| name.chars().filter(char::is_ascii_digit).collect::<String>();
    // `phone2` is no misspelling of `phone3`.
    let numbered_apart = !number(one).is_empty() && !number(other).is_empty() && number(one) != number(other);
    if numbered_apart || length.abs_diff(other_length) > tolerated {
        return None;
    }
    Some(strsim::osa_distance(one, other)).filter(|slips| *slips <= tolerated)
}

fn listed(headers: Vec<&String>) -> String {
    let more = (headers.len() > LISTED_HEADERS).then(|| format!("and {} more", headers.len() - LISTED_HEADERS));
    sql::list(headers.iter().take(LISTED_HEADERS).map(|header| format!("\"{}\"", shorten(header))).chain(more))
}
