//! The fields of one XML record. Its attributes and children are the fields, and deeper ones are `parent.child`.

use waybill_messages::Message;

use super::events::{Element, Events, Next};
use super::list::Lists;
use crate::read::error::excerpt;
use crate::read::keyed::Field;
use crate::read::rules::Rules;
use crate::read::{Cell, Result};

/// Elements that are a field under whatever name their attribute gives: `<field name="town">`.
const GENERIC: &str =
    "field column col property prop attribute attr param parameter value cell str int long float double bool";
/// Elements that only mark up text. Those of the second list may be fields too, unless text stands beside them.
const INLINE: &str = "i em strong u sub sup br span p italic bold underline";
const INLINE_AMONG_TEXT: &str = "a b s code mark small font abbr cite q tt sc div ul ol li";
const BREAKS: [&str; 4] = ["br", "p", "div", "li"];
/// A repeated element takes many times its bytes in memory.
const MOST_FIELDS: usize = 1 << 18;

/// An element that is open.
#[derive(Default)]
struct Open {
    /// Where its parent's path ends, and where its own text and fields start.
    parent_path: usize,
    text_start: usize,
    first_field: usize,
    has_text: bool,
    is_nil: bool,
    is_break: bool,
    children: Option<Markup>,
}

/// What the children of an element are, the least telling last.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Markup {
    Inline,
    InlineAmongText,
    Fields,
}

/// Reads to the end of the record that has just begun. If it is malformed, says how.
pub(super) fn read(events: &mut Events, record: &Element, rules: &Rules, field: Field<'_>) -> Result<Option<Message>> {
    let mut lists = Lists::new(rules);
    let fault = read_fields(events, record, rules, &mut lists, field)?;
    lists
        .arrays()
        .try_for_each(|(name, json)| field(name, if json == "[]" { Cell::Empty } else { Cell::Json(&json) }))?;
    Ok(fault)
}

fn read_fields(
    events: &mut Events,
    record: &Element,
    rules: &Rules,
    lists: &mut Lists<'_>,
    field: Field<'_>,
) -> Result<Option<Message>> {
    let (mut path, mut text, mut open, mut fault) = (String::new(), String::new(), vec![Open::default()], None);
    // Markup shows only at the end of its element, so fields wait until the record's own child has ended.
    let (mut fields, mut bytes) = (Vec::<(String, Option<String>)>::new(), 0);
    record.attributes.iter().try_for_each(|(name, value)| field(name, Cell::Text(value)))?;
    loop {
        let (before, depth, known) = (text.len(), open.len(), fields.len());
        let next = events.next(&mut text)?;
        let Some(parent) = open.last_mut() else { return Ok(fault) };
        parent.has_text |= !text[before..].trim().is_empty();
        if let Next::Start(mut element) = next {
            parent.children =
                parent.children.max(Some(if depth == 1 { Markup::Fields } else { markup(&element.name) }));
            if let Some(list) = (depth == 1).then(|| lists.of(&element)).flatten() {
                lists.read(events, list, element)?;
                continue;
            }
            let (is_break, value) = (BREAKS.contains(&&*element.name), element.rename());
            let parent_path = descend(&mut path, &element.name);
            fields.extend(element.attributes.into_iter().map(|(name, value)| (format!("{path}.{name}"), Some(value))));
            let (text_start, first_field, is_nil) = (text.len(), fields.len(), element.is_nil);
            text.push_str(value.as_deref().unwrap_or_default());
            open.push(Open { parent_path, text_start, first_field, is_nil, is_break, ..Open::default() });
        } else if let Some(element) = open.pop() {
            let own = &text[element.text_start..];
            match (element.children, element.has_text) {
                (_, true) if open.is_empty() => field(&record.name, Cell::Text(own))?,
                (Some(Markup::Fields), true) => {
                    let path = excerpt(&path);
                    fault = Some(message!(xml_mixed_content, path));
                }
                (Some(Markup::Fields | Markup::InlineAmongText), false) => {}
                _ if open.is_empty() => {}
                _ => {
                    fields.truncate(element.first_field);
                    fields.push((path.clone(), (!element.is_nil).then(|| own.to_owned())));
                }
            }
            path.truncate(element.parent_path);
            match open.last().map(|parent| parent.children) {
                None => return Ok(fault),
                Some(Some(Markup::Fields)) => text.truncate(element.text_start),
                Some(_) => text.extend(element.is_break.then_some('\n')),
            }
        }
        bytes += fields
            .iter()
            .skip(known)
            .map(|(path, value)| path.len() + value.as_ref().map_or(0, String::len))
            .sum::<usize>();
        if fields.len() > MOST_FIELDS || bytes > rules.row_bytes() {
            return Err(rules.row_too_large(events.number));
        } else if open.len() == 1 || open.iter().skip(1).all(|open| open.children == Some(Markup::Fields)) {
            bytes = 0;
            open.iter_mut().for_each(|open| open.first_field = 0);
            fields
                .drain(..)
                .try_for_each(|(path, value)| field(&path, value.as_deref().map_or(Cell::Empty, Cell::Text)))?;
        }
    }
}

fn markup(name: &str) -> Markup {
    let is_among = |names: &str| names.split(' ').any(|known| known == name);
    match () {
        _ if is_among(INLINE) => Markup::Inline,
        _ if is_among(INLINE_AMONG_TEXT) => Markup::InlineAmongText,
        _ => Markup::Fields,
    }
}

impl Element {
    /// Gives a generic element the name in its attribute, and returns the value if that is in one too.
    pub fn rename(&mut self) -> Option<String> {
        let is_generic =
            !self.attributes.is_empty() && GENERIC.split(' ').any(|it| it.eq_ignore_ascii_case(&self.name));
        let mut take = |wanted: &str| {
            let place = self.attributes.iter().position(|(name, _)| is_generic && name.eq_ignore_ascii_case(wanted))?;
            Some(self.attributes.remove(place).1)
        };
        let name = take("name").or_else(|| take("key"))?;
        let (value, _) = (take("value"), take("type"));
        self.name = name;
        value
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
