//! An XML file's events, within the limits.

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use waybill_messages::Message;

use crate::read::error::excerpt;
use crate::read::namespaces::{LONGEST_NAME, Namespaces};
use crate::read::rules::Rules;
use crate::read::text::{Rationed, TextFile};
use crate::read::{ReadError, Result};

pub(super) struct Events {
    reader: Reader<Rationed>,
    buffer: Vec<u8>,
    rules: Rules,
    depth: usize,
    namespaces: Namespaces,
    /// The record that was last begun, for a message.
    pub number: u64,
}

pub(super) enum Next {
    Start(Element),
    End,
    Eof,
}

pub(super) struct Element {
    /// As it is written, and without its prefix.
    pub written: Option<String>,
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub is_nil: bool,
}

impl Events {
    pub fn open(file: &TextFile, rules: &Rules) -> Result<Self> {
        let mut reader = Reader::from_reader(Rationed { text: file.open()?, allowance: 0, fault: None });
        reader.config_mut().expand_empty_elements = true;
        Ok(Self {
            reader,
            buffer: Vec::new(),
            rules: rules.clone(),
            depth: 0,
            namespaces: Namespaces::default(),
            number: 0,
        })
    }

    /// Appends the text up to the next tag, and gives that tag.
    pub fn next(&mut self, text: &mut String) -> Result<Next> {
        let mut buffer = std::mem::take(&mut self.buffer);
        let next = loop {
            match self.event(&mut buffer)? {
                Event::Start(start) => {
                    self.depth += 1;
                    self.rules.check_depth(self.depth)?;
                    self.namespaces.enter(&start)?;
                    break Next::Start(self.element(&start)?);
                }
                Event::End(_) => {
                    self.depth = self.depth.saturating_sub(1);
                    self.namespaces.leave();
                    break Next::End;
                }
                Event::Eof if self.depth > 0 => return Err(self.damaged(message!(xml_ends_early))),
                Event::Eof => break Next::Eof,
                Event::Text(part) => text.push_str(&part.xml10_content()),
                Event::CData(part) => text.push_str(&part.xml10_content()),
                Event::GeneralRef(entity) => {
                    push_entity(&entity, text)
                        .ok_or_else(|| self.damaged(message!(xml_unknown_entity, entity = &*entity)))?;
                }
                _ => {}
            }
            if text.len() > self.rules.markup_bytes() {
                return Err(self.rules.cell_too_large(message!(cell_of_record, number = self.number.max(1))));
            }
        };
        self.buffer = buffer;
        Ok(next)
    }

    fn event<'b>(&mut self, buffer: &'b mut Vec<u8>) -> Result<Event<'b>> {
        buffer.clear();
        self.reader.get_mut().allowance = self.rules.markup_bytes();
        let event = self.reader.read_event_into(buffer);
        if let Some(fault) = self.reader.get_mut().fault.take() {
            return Err(fault);
        } else if self.reader.get_ref().allowance == 0 {
            return Err(self.rules.cell_too_large(message!(a_cell)));
        }
        event.map_err(|error| self.damaged(error.to_string().into()))
    }

    fn element(&self, start: &BytesStart<'_>) -> Result<Element> {
        let (written, name): (&str, &str) = (start.name().into_inner(), start.local_name().into_inner());
        if written.len() > LONGEST_NAME {
            return Err(self.damaged(message!(xml_name_too_long, longest_name = LONGEST_NAME)));
        }
        let written = (written != name).then(|| written.to_owned());
        let mut element = Element { written, name: name.to_owned(), attributes: Vec::new(), is_nil: false };
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| self.damaged(error.to_string().into()))?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            let (value, name) = (
                value.map_err(|error| self.damaged(error.to_string().into()))?,
                self.namespaces.attribute(attribute.key),
            );
            element.is_nil |= name == ("xsi", "nil") && matches!(&*value, "true" | "1");
            if !matches!(name, ("xmlns" | "xsi" | "xml", _) | ("", "xmlns")) {
                self.rules.check_column(element.attributes.len())?;
                element.attributes.push((name.1.to_owned(), value.into_owned()));
            }
        }
        Ok(element)
    }

    fn damaged(&self, cause: Message) -> ReadError {
        ReadError::unreadable(message!(xml_damaged, number = self.number.max(1), cause = excerpt(&cause.english())))
    }
}

/// Resolves what XML itself defines. A document's own entities are never expanded or fetched.
pub(in crate::read) fn push_entity(entity: &BytesRef<'_>, text: &mut String) -> Option<()> {
    match entity.resolve_char_ref().ok()? {
        Some(character) => text.push(character),
        None => text.push_str(resolve_predefined_entity(entity)?),
    }
    Some(())
}
