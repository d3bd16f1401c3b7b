//! Records with lists of objects in them, read as a sheet would have them: a row for each element, which repeats the
//! record's own fields. Several lists stand side by side.

use serde_json::value::RawValue;
use waybill_messages::Message;

use super::{Field, Outer, Records};
use crate::List;
use crate::read::error::excerpt;
use crate::read::json::value::{cause, members, with_cell};
use crate::read::{Cell, Result, Row, normalize};

pub(super) struct Listed<R> {
    records: R,
    lists: Vec<List>,
    /// The fields of the record at hand, each with its one cell.
    own: Vec<(String, Row)>,
    /// For each list, its elements if the record has it.
    elements: Vec<Option<Vec<String>>>,
    /// For each list, whether any record so far has had it.
    are_met: Vec<bool>,
    fault: Option<Message>,
    /// The row at hand, within its record and within the file.
    place: usize,
    number: u64,
}

impl<R: Records> Listed<R> {
    pub fn new(records: R, lists: &[List]) -> Self {
        let lists: Vec<List> = lists.iter().filter(|list| !list.headers.is_empty()).cloned().collect();
        let (elements, are_met) = (vec![None; lists.len()], vec![false; lists.len()]);
        Self { records, lists, own: Vec::new(), elements, are_met, fault: None, place: 0, number: 0 }
    }

    /// Whether the record has the list that this key would be in. The key is then empty, and not absent.
    pub fn implies(&self, key: &str) -> bool {
        let has_ended = |elements: &Option<Vec<String>>| elements.as_ref().is_some_and(|it| it.len() <= self.place);
        self.lists.iter().zip(&self.elements).any(|(list, elements)| has_ended(elements) && list.holds(key))
    }

    /// The headers of the lists that were met, and of which `keys` has nothing, since they were always empty.
    pub fn headers_of_empty(&self, keys: &[String]) -> Vec<String> {
        let met = self.lists.iter().zip(&self.are_met).filter_map(|(list, is_met)| is_met.then_some(list));
        met.filter(|list| !keys.iter().any(|key| list.holds(key))).flat_map(|list| list.headers.clone()).collect()
    }

    fn read_record(&mut self) -> Result<()> {
        let Self { records, lists, own, elements, are_met, .. } = self;
        own.clear();
        elements.fill(None);
        let mut inner_fault = None;
        let fault = records.fields(&mut |key, cell| {
            let name = normalize(key);
            match lists.iter().position(|list| normalize(&list.name) == name) {
                None => own.push((key.to_owned(), Row::new(0, [cell]))),
                Some(list) => match (elements_of(cell), &elements[list]) {
                    (Some(found), None) => (elements[list], are_met[list]) = (Some(found), true),
                    (None, _) => inner_fault = Some(message!(not_a_list, key = excerpt(key))),
                    (_, Some(_)) => inner_fault = Some(message!(key_given_twice, key = excerpt(key))),
                },
            }
            Ok(())
        })?;
        self.fault = fault.or(inner_fault);
        Ok(())
    }
}

/// One object is a list of itself.
fn elements_of(cell: Cell<'_>) -> Option<Vec<String>> {
    let elements: Vec<&str> = match cell {
        Cell::Empty => Vec::new(),
        Cell::Json(json) if json.starts_with('{') => vec![json],
        Cell::Json(json) => serde_json::from_str::<Vec<&RawValue>>(json).ok()?.iter().map(|it| it.get()).collect(),
        _ => return None,
    };
    elements.into_iter().map(|json| json.starts_with('{').then(|| json.to_owned())).collect()
}

impl List {
    fn holds(&self, key: &str) -> bool {
        key.strip_prefix(&self.name).is_some_and(|rest| rest.starts_with('.'))
    }
}

impl<R: Records> Records for Listed<R> {
    const IS_JSON: bool = R::IS_JSON;

    fn advance(&mut self) -> Result<Option<u64>> {
        if self.lists.is_empty() {
            return self.records.advance();
        }
        self.place += 1;
        if self.elements.iter().flatten().all(|elements| elements.len() <= self.place) {
            if self.records.advance()?.is_none() {
                return Ok(None);
            }
            self.place = 0;
            self.read_record()?;
        }
        self.number += 1;
        Ok(Some(self.number))
    }

    fn fields(&mut self, field: Field<'_>) -> Result<Option<Message>> {
        if self.lists.is_empty() {
            return self.records.fields(field);
        }
        self.own.iter().try_for_each(|(key, row)| field(key, row.cell(0)))?;
        for (list, elements) in self.lists.iter().zip(&self.elements) {
            let element = elements.as_ref().and_then(|elements| elements.get(self.place));
            let read = element.map_or(Ok(Vec::new()), |element| members(element)).and_then(|members| {
                let pass = |(key, value)| with_cell(value, |cell| field(&format!("{}.{key}", list.name), cell));
                members.into_iter().map(pass).collect::<serde_json::Result<Result<()>>>()
            });
            match read {
                Ok(passed) => passed?,
                Err(error) => return Ok(Some(cause(&error))),
            }
        }
        Ok(self.fault.clone())
    }

    fn outer(&self) -> &Outer {
        self.records.outer()
    }

    fn listed(&self) -> u64 {
        self.records.listed()
    }

    fn restart(&mut self) -> Result<()> {
        self.elements.fill(None);
        self.number = 0;
        self.records.restart()
    }
}
