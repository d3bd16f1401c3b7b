//! Deserializers that give no value, and answer with what they were asked for.

use std::fmt::Display;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};

pub(super) struct Introspector;

#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
pub(super) enum Asked {
    Any,
    Text,
    Integer {
        min: i64,
        max: i64,
    },
    Float,
    Boolean,
    Enum(&'static [&'static str]),
    List,
    Map,
    Struct(&'static [&'static str]),
    /// A hash of the field that a key stands for.
    Field(u64),
}

impl de::Error for Asked {
    fn custom<T: Display>(_: T) -> Self {
        Self::Any
    }
}

impl IntoDeserializer<'_, Asked> for Introspector {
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

impl<'de> Deserializer<'de> for Introspector {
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

/// What a field's name and its aliases have in common. A derived struct reads them as one variant of an enum.
pub(super) fn identity<T: DeserializeOwned>(name: &'static str) -> Option<u64> {
    let of = |key| match T::deserialize(MapAccessDeserializer::new(Key(key))) {
        Err(Asked::Field(hash)) => Some(hash),
        _ => None,
    };
    of(name).filter(|hash| Some(*hash) != of(""))
}

struct Key(&'static str);

impl<'de> MapAccess<'de> for Key {
    type Error = Asked;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Asked> {
        let field = seed.deserialize(StrDeserializer::<Asked>::new(self.0))?;
        Err(Asked::Field(BuildHasherDefault::<DefaultHasher>::new().hash_one(std::mem::discriminant(&field))))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Asked> {
        seed.deserialize(Introspector)
    }
}
