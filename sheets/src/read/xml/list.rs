//! The repeated elements of a record, as the JSON array that would say the same.

use serde_json::Value;

use super::events::{Element, Events, Next};
use crate::List;
use crate::read::rules::Rules;
use crate::read::{Result, normalize};

/// About what a node takes besides its texts.
const NODE_BYTES: usize = 16;

/// The elements that a record has of each list, as JSON.
pub(super) struct Lists<'r> {
    rules: &'r Rules,
    found: Vec<(String, Vec<String>)>,
    bytes: usize,
}

struct Node {
    element: Element,
    text: String,
    children: Vec<Node>,
}

impl<'r> Lists<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        Self { rules, found: Vec::new(), bytes: 0 }
    }

    /// The list that a child of the record holds, or is one element of.
    pub fn of(&self, element: &Element) -> Option<&'r List> {
        self.rules.lists.iter().find(|list| names(list, &element.name))
    }

    /// Reads to the end of that child, which has just begun.
    pub fn read(&mut self, events: &mut Events, list: &List, element: Element) -> Result<()> {
        let node = self.node(events, element)?;
        let is_element = |child: &Node| {
            let is_whole = !child.children.is_empty() || !child.element.attributes.is_empty();
            child.element.name == node.children[0].element.name
                && (is_whole || names(list, &child.element.name) || child.element.name == "item")
        };
        // Such a holder may have attributes, such as a count.
        let holds_list = normalize(&node.element.name) == normalize(&list.name)
            && node.text.trim().is_empty()
            && node.children.iter().all(is_element)
            && (node.element.attributes.is_empty() || !node.children.is_empty());
        let elements = if holds_list { &node.children[..] } else { std::slice::from_ref(&node) };
        let place = self.found.iter().position(|(name, _)| *name == list.name).unwrap_or_else(|| {
            self.found.push((list.name.clone(), Vec::new()));
            self.found.len() - 1
        });
        self.found[place].1.extend(elements.iter().map(Node::json));
        Ok(())
    }

    /// Each list that the record has, with its name.
    pub fn arrays(&self) -> impl Iterator<Item = (&str, String)> {
        self.found.iter().map(|(name, elements)| (name.as_str(), format!("[{}]", elements.join(","))))
    }

    /// The reader limits the depth.
    fn node(&mut self, events: &mut Events, mut element: Element) -> Result<Node> {
        let text = element.rename().unwrap_or_default();
        self.bytes += element.attributes.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
        let mut node = Node { element, text, children: Vec::new() };
        loop {
            let before = node.text.len();
            let next = events.next(&mut node.text)?;
            self.bytes += node.text.len() - before + node.element.name.len() + NODE_BYTES;
            match next {
                _ if self.bytes > self.rules.row_bytes() => return Err(self.rules.row_too_large(events.number)),
                Next::Start(child) => node.children.push(self.node(events, child)?),
                Next::End | Next::Eof => return Ok(node),
            }
        }
    }
}

/// Whether an element has the list's name, or its singular.
fn names(list: &List, name: &str) -> bool {
    let (name, list) = (normalize(name), normalize(&list.name));
    let singulars = [list.strip_suffix('s').map(str::to_owned), list.strip_suffix("ies").map(|it| format!("{it}y"))];
    name == list || singulars.contains(&Some(name))
}

impl Node {
    fn json(&self) -> String {
        let Self { element, text, children } = self;
        let quoted = |text: &str| Value::from(text).to_string();
        if element.attributes.is_empty() && children.is_empty() {
            return if element.is_nil { "null".into() } else { quoted(text) };
        }
        let attributes = element.attributes.iter().map(|(name, value)| (name, quoted(value)));
        let children = children.iter().map(|child| (&child.element.name, child.json()));
        let own = (!text.trim().is_empty()).then(|| (&element.name, quoted(text)));
        let members = attributes.chain(children).chain(own).map(|(name, json)| format!("{}:{json}", quoted(name)));
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    }
}
