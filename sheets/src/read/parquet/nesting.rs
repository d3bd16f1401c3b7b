//! Puts a record's lists, maps and structs together from their stored columns, as JSON.

use std::ops::Range;

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::Type;
use serde_json::Value;

use super::guard::damaged;
use super::leaf::Leaf;
use crate::read::rules::Rules;
use crate::read::{Cell, Result};

/// A field of the schema.
pub(super) struct Node {
    pub name: String,
    /// The definition level from which it is there.
    defined: i16,
    /// Its repetition level, if it is repeated.
    repeated: Option<i16>,
    pub leaves: Range<usize>,
    shape: Shape,
}

enum Shape {
    Scalar,
    Struct(Vec<Node>),
    /// The group of a list or of its element, which stands for its only field.
    Wrapper(Box<Node>),
    /// Its field is the repeated pair of key and value.
    Map(Box<Node>),
}

impl Node {
    /// `levels` are those of its parent, and `next_leaf` counts the stored columns so far.
    pub fn new(field: &Type, (defined, repeated): (i16, i16), next_leaf: &mut usize) -> Self {
        let info = field.get_basic_info();
        let repetition = if info.has_repetition() { info.repetition() } else { Repetition::REQUIRED };
        let is_repeated = repetition == Repetition::REPEATED;
        let (levels, first) =
            ((defined + i16::from(repetition != Repetition::REQUIRED), repeated + i16::from(is_repeated)), *next_leaf);
        *next_leaf += usize::from(field.is_primitive());
        let fields = if field.is_group() { field.get_fields() } else { &[] };
        let mut fields: Vec<Self> = fields.iter().map(|field| Self::new(field, levels, next_leaf)).collect();
        let holds_repeats = matches!(&fields[..], [only] if only.repeated.is_some());
        let shape = match (info.converted_type(), fields.pop_if(|_| holds_repeats)) {
            _ if field.is_primitive() => Shape::Scalar,
            (ConvertedType::LIST, Some(repeats)) => Shape::Wrapper(repeats.into_elements(field.name()).into()),
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, Some(pairs)) => Shape::Map(pairs.into()),
            (_, only) => Shape::Struct(fields.into_iter().chain(only).collect()),
        };
        Self {
            name: field.name().to_owned(),
            defined: levels.0,
            repeated: is_repeated.then_some(levels.1),
            leaves: first..*next_leaf,
            shape,
        }
    }

    /// In the lists of old writers, the repeated field is the element itself.
    fn into_elements(mut self, list: &str) -> Self {
        let is_element = self.name == "array" || self.name == format!("{list}_tuple");
        if let Shape::Struct(fields) = &mut self.shape
            && fields.len() == 1
            && let Some(element) = fields.pop_if(|element| !is_element && element.repeated.is_none())
        {
            self.shape = Shape::Wrapper(element.into());
        }
        self
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.shape, Shape::Scalar) && self.repeated.is_none()
    }

    /// Its JSON where all structs are there, and nothing else is.
    pub fn outline(&self) -> Value {
        match &self.shape {
            Shape::Struct(fields) if self.repeated.is_none() => {
                fields.iter().map(|it| (it.name.clone(), it.outline())).collect()
            }
            _ => Value::Null,
        }
    }
}

pub(super) struct Assembly<'a> {
    pub leaves: &'a mut [Leaf],
    pub rules: &'a Rules,
    pub out: &'a mut String,
    pub scratch: &'a mut String,
    /// Cleared if a value breaks the rules of its type.
    pub is_valid: bool,
}

impl Assembly<'_> {
    pub fn field(&mut self, node: &Node) -> Result<()> {
        if node.repeated.is_some() {
            self.repeats(node, ['[', ']'], Self::value)
        } else if self.is_absent(node)? {
            self.out.push_str("null");
            Ok(())
        } else {
            self.value(node)
        }
    }

    /// Moves past the node if it is not there.
    fn is_absent(&mut self, node: &Node) -> Result<bool> {
        let leaves = &mut self.leaves[node.leaves.clone()];
        let is_absent = leaves.first().is_none_or(|first| first.definition() < node.defined);
        leaves.iter_mut().filter(|_| is_absent).try_for_each(|leaf| leaf.take().map(drop))?;
        Ok(is_absent)
    }

    fn repeats(
        &mut self,
        node: &Node,
        [open, close]: [char; 2],
        each: fn(&mut Self, &Node) -> Result<()>,
    ) -> Result<()> {
        self.out.push(open);
        let mut has_more = !self.is_absent(node)?;
        while has_more {
            each(self, node)?;
            has_more = Some(self.leaves[node.leaves.start].repetition()) == node.repeated;
            self.out.extend(has_more.then_some(','));
        }
        self.out.push(close);
        Ok(())
    }

    fn value(&mut self, node: &Node) -> Result<()> {
        match &node.shape {
            Shape::Scalar => self.scalar(node.leaves.start)?,
            Shape::Wrapper(field) => self.field(field)?,
            Shape::Map(pairs) => self.repeats(pairs, ['{', '}'], Self::pair)?,
            Shape::Struct(fields) => {
                self.out.push('{');
                for (place, field) in fields.iter().enumerate() {
                    self.out.extend([if place > 0 { "," } else { "" }, &quoted(&field.name), ":"]);
                    self.field(field)?;
                }
                self.out.push('}');
            }
        }
        if self.out.len() > self.rules.limits.cell_bytes {
            Err(self.rules.cell_too_large(message!(a_nested_value)))
        } else {
            Ok(())
        }
    }

    fn pair(&mut self, node: &Node) -> Result<()> {
        let (Shape::Struct(fields), start) = (&node.shape, self.out.len()) else {
            return Err(damaged(message!(parquet_map_without_keys)));
        };
        let [key, value] = &fields[..] else { return Err(damaged(message!(parquet_map_without_values))) };
        self.field(key)?;
        if !self.out[start..].starts_with('"') {
            let key = self.out.split_off(start);
            self.out.push_str(&quoted(&key));
        }
        self.out.push(':');
        self.field(value)
    }

    fn scalar(&mut self, leaf: usize) -> Result<()> {
        let meaning = self.leaves[leaf].meaning;
        let cell = self.leaves[leaf].take()?.map_or(Some(Cell::Empty), |stored| meaning.cell(stored, self.scratch));
        match cell {
            Some(Cell::Text(text)) => self.out.push_str(&quoted(text)),
            Some(Cell::Json(json)) if serde_json::from_str::<serde::de::IgnoredAny>(json).is_err() => {
                self.is_valid = false
            }
            Some(Cell::Empty) => self.out.push_str("null"),
            Some(cell) => self.out.push_str(&cell.to_string()),
            None => self.is_valid = false,
        }
        Ok(())
    }
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
