//! Learns a struct's fields from its `Deserialize`: by what it asks for, and by which samples it takes.

use std::fmt::Display;
use std::iter::once;

use serde::de::value::MapDeserializer;
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde_json::{Value, json};
use waybill_api::Result;

use super::fill::{Misfit, fill};
use crate::parts::mistake;
use crate::read::normalize;
use crate::values::ColumnType;

/// Types that are spelt as text, each with a value that those after it refuse.
const SPELT: [(ColumnType, &str); 6] = [
    (TEXT, "x"),
    (ColumnType::Timestamp(6), "2024-01-31T12:30:00"),
    (ColumnType::Date, "2024-01-31"),
    (ColumnType::Time(6), "12:30:00"),
    (ColumnType::Numeric(None), "-1.5"),
    (ColumnType::Uuid, "00000000-0000-4000-8000-000000000000"),
];
const TEXT: ColumnType = ColumnType::Text { max: None, padded: false };

pub(super) struct Schema {
    pub members: Vec<Member>,
}

pub(super) struct Member {
    pub name: &'static str,
    /// Its name and aliases, normalized.
    pub spellings: Vec<String>,
    pub shape: Shape,
    /// Whether it is known that the struct cannot do without it.
    pub required: bool,
    pub sensitive: bool,
    /// A value that it takes, if one was found.
    sample: Option<Value>,
}

/// What a field takes.
#[derive(Clone, Debug)]
pub(super) enum Shape {
    Integer {
        min: i64,
        max: i64,
    },
    /// A value of this type.
    Typed(ColumnType),
    /// Whatever the cell holds.
    Any,
}

impl Shape {
    pub fn column_type(&self) -> ColumnType {
        match self {
            Self::Integer { .. } => ColumnType::Integer { bits: 64 },
            Self::Typed(column_type) => column_type.clone(),
            Self::Any => TEXT,
        }
    }
}

impl Schema {
    pub fn of<T: DeserializeOwned>(sensitive: &[String]) -> Result<Self> {
        let Err(Asked::Struct(names)) = T::deserialize(Question) else {
            return Err(mistake("rows must be read into a struct with named fields and no `flatten`"));
        };
        let mut members = Vec::<Member>::new();
        for spelling in names {
            let (shape, sample) = shape_of::<T>(spelling);
            // Given twice, an alias is refused under its field's own name.
            let name = match fill::<T>(sample.iter().chain(&sample).map(|sample| (*spelling, sample.clone()))) {
                Err(Misfit::Repeated(name)) => name,
                _ => spelling,
            };
            match members.iter_mut().find(|member| member.name == name) {
                Some(member) => member.spellings.push(normalize(spelling)),
                None => {
                    let spellings = vec![normalize(spelling)];
                    members.push(Member { name, spellings, shape, required: false, sensitive: false, sample });
                }
            }
        }
        loop {
            let required = members.iter().filter(|member| member.required);
            let given = required.filter_map(|member| Some((member.name, member.sample.clone()?)));
            let Err(Misfit::Missing(name)) = fill::<T>(given) else { break };
            // Past a field that takes no sample, only the rows can show what else is required.
            let is_next = |member: &&mut Member| member.name == name && member.sample.is_some() && !member.required;
            let Some(member) = members.iter_mut().find(is_next) else { break };
            member.required = true;
        }
        for name in sensitive {
            let member = members.iter_mut().find(|member| member.spellings.contains(&normalize(name)));
            member.ok_or_else(|| mistake(&format!("`{name}`, marked as sensitive, is no field")))?.sensitive = true;
        }
        Ok(Self { members })
    }

    /// The index of the member that a header names.
    pub fn find(&self, header: &str) -> Option<usize> {
        let exact = self.members.iter().position(|member| member.name == header);
        let header = normalize(header);
        exact.or_else(|| self.members.iter().position(|member| member.spellings.contains(&header)))
    }
}

fn shape_of<T: DeserializeOwned>(name: &'static str) -> (Shape, Option<Value>) {
    let takes = |value: &Value| !matches!(fill::<T>([(name, value.clone())]), Err(Misfit::Value { .. }));
    let (shape, sample) = match T::deserialize(MapDeserializer::new(once((name, Question)))) {
        Err(Asked::Integer { min, max }) => (Shape::Integer { min, max }, json!(1)),
        Err(Asked::Float) => (Shape::Typed(ColumnType::Double), json!(1.0)),
        Err(Asked::Boolean) => (Shape::Typed(ColumnType::Boolean), json!(true)),
        Err(Asked::Enum(labels)) => {
            let choices = labels.iter().map(|label| (*label).to_owned()).collect();
            (Shape::Typed(ColumnType::Enum(choices)), json!(labels.first()))
        }
        Err(Asked::List) => (Shape::Typed(ColumnType::Json), json!([])),
        Err(Asked::Map | Asked::Struct(_)) => (Shape::Typed(ColumnType::Json), json!({})),
        asked => match SPELT.into_iter().find(|(_, sample)| takes(&json!(sample))) {
            Some((TEXT, sample)) if matches!(asked, Err(Asked::Any)) => (Shape::Any, json!(sample)),
            Some((column_type, sample)) => (Shape::Typed(column_type), json!(sample)),
            None if matches!(asked, Err(Asked::Any)) => (Shape::Any, json!(1)),
            None => (Shape::Typed(TEXT), json!("2024-01-31T12:30:00Z")),
        },
    };
    (shape, [sample, Value::Null].into_iter().find(takes))
}

/// A deserializer that answers with what it was asked for.
struct Question;

#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
enum Asked {
    Any,
    Text,
    Integer { min: i64, max: i64 },
    Float,
    Boolean,
    Enum(&'static [&'static str]),
    List,
    Map,
    Struct(&'static [&'static str]),
}

impl de::Error for Asked {
    fn custom<T: Display>(_: T) -> Self {
        Self::Any
    }
}

impl IntoDeserializer<'_, Asked> for Question {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! answer {
    ($($method:ident($($argument:ident: $type:ty),*) => $asked:expr,)+) => {
        $(fn $method<V: Visitor<'de>>(self, $($argument: $type,)* _: V) -> Result<V::Value, Asked> {
            Err($asked)
        })+
    };
}

fn integer(min: impl Into<i64>, max: impl Into<i64>) -> Asked {
    Asked::Integer { min: min.into(), max: max.into() }
}

impl<'de> Deserializer<'de> for Question {
    type Error = Asked;

    answer! {
        deserialize_any() => Asked::Any,
        deserialize_str() => Asked::Text,
        deserialize_string() => Asked::Text,
        deserialize_char() => Asked::Text,
        deserialize_bool() => Asked::Boolean,
        deserialize_i8() => integer(i8::MIN, i8::MAX),
        deserialize_i16() => integer(i16::MIN, i16::MAX),
        deserialize_i32() => integer(i32::MIN, i32::MAX),
        deserialize_i64() => integer(i64::MIN, i64::MAX),
        deserialize_i128() => integer(i64::MIN, i64::MAX),
        deserialize_u8() => integer(0, u8::MAX),
        deserialize_u16() => integer(0, u16::MAX),
        deserialize_u32() => integer(0, u32::MAX),
        deserialize_u64() => integer(0, i64::MAX),
        deserialize_u128() => integer(0, i64::MAX),
        deserialize_f32() => Asked::Float,
        deserialize_f64() => Asked::Float,
        deserialize_seq() => Asked::List,
        deserialize_tuple(_length: usize) => Asked::List,
        deserialize_tuple_struct(_name: &'static str, _length: usize) => Asked::List,
        deserialize_map() => Asked::Map,
        deserialize_struct(_name: &'static str, fields: &'static [&'static str]) => Asked::Struct(fields),
        deserialize_enum(_name: &'static str, labels: &'static [&'static str]) => Asked::Enum(labels),
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Asked> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Asked> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! { bytes byte_buf unit unit_struct identifier ignored_any }
}
