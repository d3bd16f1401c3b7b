//! XML with a named record element.

mod events;
mod list;
mod record;

use std::collections::HashMap;

use waybill_messages::Message;

pub(super) use self::events::push_entity;
use self::events::{Element, Events, Next};
use super::error::excerpt;
use super::keyed::{Field, Outer, Records};
use super::rules::Rules;
use super::text::TextFile;
use super::{Cell, ReadError, Result};
use crate::ReadOptions;

/// No more of an element's values are kept for the records in it.
const MOST_VALUES: usize = 256;
const LONGEST_VALUE: usize = 64 << 10;
const SUGGESTED: usize = 8;

/// Paths from an element, each with its text unless it is nil.
type Values = Vec<(String, Option<String>)>;

pub(super) struct Xml {
    file: TextFile,
    rules: Rules,
    events: Events,
    record: Option<String>,
    /// The start tag of the record at hand, and the elements around it.
    start: Option<Element>,
    around: Vec<Around>,
    elements: u64,
    outer: Outer,
    /// The values that follow the first record in an element, by that element's position. The first pass finds them.
    late: HashMap<u64, Values>,
    late_bytes: usize,
    is_first_pass: bool,
    /// The first few element names, to suggest when no record is found.
    seen: Vec<String>,
}

struct Around {
    name: String,
    /// From the root, joined by points.
    path: String,
    position: u64,
    /// Those that no record has been given yet.
    values: Values,
    has_children: bool,
    has_records: bool,
    is_nil: bool,
}

impl Xml {
    pub fn open(file: &TextFile, options: &ReadOptions, rules: &Rules) -> Result<Self> {
        Ok(Self {
            file: file.clone(),
            rules: rules.clone(),
            events: Events::open(file, rules)?,
            record: options.record.clone(),
            start: None,
            around: Vec::new(),
            elements: 0,
            outer: Outer::default(),
            late: HashMap::new(),
            late_bytes: 0,
            is_first_pass: true,
            seen: Vec::new(),
        })
    }

    /// By its name, or by the end of its path.
    fn is_record(&self, element: &Element) -> bool {
        let Some(record) = self.record.as_deref() else { return false };
        let is_at_path = || {
            let (path, wanted) = (self.around.last().map_or("", |parent| &parent.path), record.replace('/', "."));
            format!("{path}.{}", element.name).ends_with(&format!(".{}", wanted.trim_start_matches('.')))
        };
        record == element.name
            || element.written.as_deref() == Some(record)
            || (record.ends_with(&element.name) && is_at_path())
    }

    fn enter(&mut self, mut element: Element) {
        if self.events.number == 0 && self.seen.len() < SUGGESTED && !self.seen.contains(&element.name) {
            self.seen.push(excerpt(&element.name));
        }
        self.elements += 1;
        let value = element.rename().map(|value| (String::new(), value));
        let values = element.attributes.into_iter().chain(value.clone()).map(|(name, value)| (name, Some(value)));
        let name = excerpt(&element.name);
        let path = format!("{}.{name}", self.around.last().map_or("", |parent| &parent.path));
        let (values, position) = (values.take(MOST_VALUES).collect(), self.elements);
        self.around.push(Around {
            name,
            path,
            position,
            values,
            has_children: value.is_some(),
            has_records: false,
            is_nil: element.is_nil,
        });
    }

    fn leave(&mut self, text: &str) -> Result<()> {
        let Some(mut element) = self.around.pop() else { return Ok(()) };
        if element.has_records {
            if self.is_first_pass && !element.values.is_empty() {
                give(&mut self.outer, &element.path, &element.values, self.around.is_empty());
                self.late_bytes += element
                    .values
                    .iter()
                    .map(|(path, text)| 96 + path.len() + text.as_ref().map_or(0, String::len))
                    .sum::<usize>();
                self.late.insert(element.position, element.values);
            }
            // The root's values say whether the file is one page.
            if !self.around.is_empty() {
                self.outer.leave(&element.path);
            }
        } else if let Some(parent) = self.around.last_mut() {
            if !element.has_children
                && text.len() <= LONGEST_VALUE
                && (element.values.is_empty() || !text.trim().is_empty())
            {
                element.values.push((String::new(), (!element.is_nil).then(|| text.to_owned())));
            }
            let within = |(path, text): (String, _)| {
                ([&element.name, ".", &path].concat().trim_end_matches('.').to_owned(), text)
            };
            let room = MOST_VALUES.saturating_sub(parent.values.len());
            parent.values.extend(element.values.into_iter().take(room).map(within));
        }
        if self.late_bytes as u64 > self.rules.limits.shared_strings_bytes {
            let what = message!(xml_tail_too_large, shared_strings_bytes = self.rules.limits.shared_strings_bytes);
            return Err(ReadError::limit("shared_strings_bytes", what));
        }
        Ok(())
    }

    /// Hands the record the values of the elements in which it is the first.
    fn share_values(&mut self) {
        for (depth, element) in self.around.iter_mut().enumerate().filter(|(_, element)| !element.has_records) {
            element.has_records = true;
            self.outer.leave(&element.path);
            give(&mut self.outer, &element.path, &std::mem::take(&mut element.values), depth == 0);
            self.late
                .get(&element.position)
                .into_iter()
                .for_each(|late| give(&mut self.outer, &element.path, late, depth == 0));
        }
    }

    fn no_record(&self) -> ReadError {
        let seen = &self.seen;
        let message = match &self.record {
            Some(record) => {
                message!(xml_lacks_record, record, seen = quoted(&seen))
            }
            None => message!(xml_record_unknown, seen = quoted(&seen)),
        };
        ReadError::option("record", message, message!(xml_record_advice))
    }
}

fn give(outer: &mut Outer, holder: &str, values: &Values, is_root: bool) {
    for (path, text) in values {
        let key = outer.key(holder, path, is_root);
        outer.set(key, text.as_deref().map_or(Cell::Empty, Cell::Text));
    }
}

impl Records for Xml {
    const IS_JSON: bool = false;

    fn advance(&mut self) -> Result<Option<u64>> {
        let mut text = String::new();
        loop {
            text.clear();
            match self.events.next(&mut text)? {
                Next::Start(element) => {
                    self.around.last_mut().into_iter().for_each(|parent| parent.has_children = true);
                    if self.is_record(&element) {
                        self.share_values();
                        self.start = Some(element);
                        self.events.number += 1;
                        return Ok(Some(self.events.number));
                    }
                    self.enter(element);
                }
                Next::End => self.leave(&text)?,
                // A root element alone is a table with no rows.
                Next::Eof if self.events.number > 0 || (self.record.is_some() && self.seen.len() == 1) => {
                    return Ok(None);
                }
                Next::Eof => return Err(self.no_record()),
            }
            if self.record.is_none() && self.seen.len() == SUGGESTED {
                return Err(self.no_record());
            }
        }
    }

    fn fields(&mut self, field: Field<'_>) -> Result<Option<Message>> {
        self.start.take().map_or(Ok(None), |start| record::read(&mut self.events, &start, &self.rules, field))
    }

    fn outer(&self) -> &Outer {
        &self.outer
    }

    fn listed(&self) -> u64 {
        self.events.number
    }

    fn restart(&mut self) -> Result<()> {
        (self.events, self.elements, self.is_first_pass) = (Events::open(&self.file, &self.rules)?, 0, false);
        self.around.clear();
        Ok(())
    }
}
