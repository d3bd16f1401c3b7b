//! XML with a named record element. Its attributes and children are the fields; deeper ones are `parent.child`.

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::error::excerpt;
use super::keyed::{Field, Records};
use super::namespaces::{LONGEST_NAME, Namespaces};
use super::rules::Rules;
use super::text::{Rationed, TextFile};
use super::{Cell, ReadError, Result};
use crate::{ReadOptions, Words, words};

pub(super) struct Xml {
    reader: Reader<Rationed>,
    buffer: Vec<u8>,
    rules: Rules,
    record: Option<String>,
    /// The start tag of the record at hand.
    start: BytesStart<'static>,
    depth: usize,
    namespaces: Namespaces,
    number: u64,
    /// The first few element names, to suggest when no record is found.
    seen: Vec<String>,
}

/// An element that is open inside a record.
struct Open {
    parent_path: usize,
    text_start: usize,
    has_children: bool,
    is_nil: bool,
}

impl Xml {
    pub fn open(file: &TextFile, options: &ReadOptions, rules: &Rules) -> Result<Self> {
        let mut reader = Reader::from_reader(Rationed { text: file.open()?, allowance: 0, fault: None });
        reader.config_mut().expand_empty_elements = true;
        let (rules, record, start) = (rules.clone(), options.record.clone(), BytesStart::new(""));
        Ok(Self {
            reader,
            buffer: Vec::new(),
            rules,
            record,
            start,
            depth: 0,
            namespaces: Namespaces::default(),
            number: 0,
            seen: Vec::new(),
        })
    }

    fn event<'b>(&mut self, buffer: &'b mut Vec<u8>) -> Result<Event<'b>> {
        buffer.clear();
        self.reader.get_mut().allowance = self.rules.markup_bytes();
        let event = self.reader.read_event_into(buffer);
        if let Some(fault) = self.reader.get_mut().fault.take() {
            return Err(fault);
        } else if self.reader.get_ref().allowance == 0 {
            return Err(self.rules.cell_too_large("a cell"));
        }
        let event = event.map_err(|error| self.damaged(&error.to_string()))?;
        match &event {
            Event::Start(element) if element.name().into_inner().len() > LONGEST_NAME => {
                return Err(self.damaged(&format!("an element has a name of over {LONGEST_NAME} bytes")));
            }
            Event::Start(element) => {
                self.depth += 1;
                self.namespaces.enter(element)?;
            }
            Event::End(_) => {
                self.depth = self.depth.saturating_sub(1);
                self.namespaces.leave();
            }
            Event::Eof if self.depth > 0 => return Err(self.damaged("it ends before its elements do")),
            _ => {}
        }
        self.rules.check_depth(self.depth)?;
        Ok(event)
    }

    fn damaged(&self, cause: &str) -> ReadError {
        ReadError::unreadable(format!("the XML is damaged near record {}: {}", self.number.max(1), excerpt(cause)))
    }

    fn no_record(&self) -> ReadError {
        let seen = &self.seen;
        let message = match &self.record {
            Some(record) => {
                words!("the XML has no <{record}> (found: {seen:?})", "XML 中没有 <{record}>（找到：{seen:?}）")
            }
            None => words!(
                "it is not known which element of the XML holds one row (found: {seen:?})",
                "无法确定 XML 中哪个元素是一行（找到：{seen:?}）"
            ),
        };
        ReadError::option("record", message, words!("name it with --record", "请用 --record 指定该元素"))
    }

    /// Passes on an element's attributes, and says whether one marks it as nil.
    fn attributes(&self, element: &BytesStart<'_>, path: &mut String, field: Field<'_>) -> Result<bool> {
        let mut is_nil = false;
        for attribute in element.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| self.damaged(&error.to_string()))?;
            let value = attribute
                .normalized_value(XmlVersion::Implicit1_0)
                .map_err(|error| self.damaged(&error.to_string()))?;
            let name = self.namespaces.attribute(attribute.key);
            is_nil |= name == ("xsi", "nil") && matches!(&*value, "true" | "1");
            if !matches!(name, ("xmlns" | "xsi" | "xml", _) | ("", "xmlns")) {
                let parent_path = descend(path, name.1);
                field(path, Cell::Text(&value))?;
                path.truncate(parent_path);
            }
        }
        Ok(is_nil)
    }
}

impl Records for Xml {
    const IS_JSON: bool = false;

    fn advance(&mut self) -> Result<Option<u64>> {
        let mut buffer = std::mem::take(&mut self.buffer);
        loop {
            match self.event(&mut buffer)? {
                Event::Start(element) => {
                    let local = element.local_name();
                    let (name, local): (&str, &str) = (element.name().into_inner(), local.as_ref());
                    if self.record.as_deref().is_some_and(|record| record == name || record == local) {
                        self.start = element.into_owned();
                        self.buffer = buffer;
                        self.number += 1;
                        return Ok(Some(self.number));
                    }
                    if self.number == 0 && self.seen.len() < 8 && !self.seen.iter().any(|seen| seen == local) {
                        self.seen.push(excerpt(local));
                    }
                }
                // A root element alone is a table with no rows.
                Event::Eof if self.number > 0 || (self.record.is_some() && self.seen.len() == 1) => return Ok(None),
                Event::Eof => return Err(self.no_record()),
                _ if self.record.is_none() && self.seen.len() == 8 => return Err(self.no_record()),
                _ => {}
            }
        }
    }

    fn fields(&mut self, field: Field<'_>) -> Result<Option<Words>> {
        let mut buffer = std::mem::take(&mut self.buffer);
        let (mut path, mut text, mut open) = (String::new(), String::new(), Vec::<Open>::new());
        let mut fault = None;
        self.attributes(&self.start, &mut path, field)?;
        loop {
            match self.event(&mut buffer)? {
                Event::Start(element) => {
                    if let Some(parent) = open.last_mut() {
                        parent.has_children = true;
                    }
                    let parent_path = descend(&mut path, element.local_name().as_ref());
                    let is_nil = self.attributes(&element, &mut path, field)?;
                    open.push(Open { parent_path, text_start: text.len(), has_children: false, is_nil });
                }
                Event::End(_) => {
                    let Some(element) = open.pop() else { break };
                    let own = &text[element.text_start..];
                    if !element.has_children {
                        field(&path, if element.is_nil { Cell::Empty } else { Cell::Text(own) })?;
                    } else if !own.trim().is_empty() {
                        let path = excerpt(&path);
                        fault = Some(words!("`{path}` mixes text with elements", "`{path}` 中混有文字和元素"));
                    }
                    text.truncate(element.text_start);
                    path.truncate(element.parent_path);
                }
                Event::Text(part) => text.push_str(&part.xml10_content()),
                Event::CData(part) => text.push_str(&part.xml10_content()),
                Event::GeneralRef(entity) => {
                    push_entity(&entity, &mut text)
                        .ok_or_else(|| self.damaged(&format!("&{}; is unknown", &*entity)))?;
                }
                _ => {}
            }
            if text.len() > self.rules.markup_bytes() {
                return Err(self.rules.cell_too_large(&format!("a cell of record {}", self.number)));
            }
        }
        if !text.trim().is_empty() {
            field(self.start.local_name().as_ref(), Cell::Text(&text))?;
        }
        self.buffer = buffer;
        Ok(fault)
    }
}

/// Adds a step to the path, and gives the length that it had.
fn descend(path: &mut String, name: &str) -> usize {
    let length = path.len();
    if length > 0 {
        path.push('.');
    }
    path.push_str(name);
    length
}

/// Resolves what XML itself defines. A document's own entities are never expanded or fetched.
pub(super) fn push_entity(entity: &BytesRef<'_>, text: &mut String) -> Option<()> {
    match entity.resolve_char_ref().ok()? {
        Some(character) => text.push(character),
        None => text.push_str(resolve_predefined_entity(entity)?),
    }
    Some(())
}
