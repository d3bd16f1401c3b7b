//! Deserializes a struct from values by name, and says which of them it would not take.

use std::fmt::Display;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess};
use serde_json::Value;

#[derive(Debug, thiserror::Error)]
pub(super) enum Misfit {
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("`{0}` is repeated")]
    Repeated(&'static str),
    #[error("{reason}")]
    Value { field: &'static str, reason: String },
    /// The struct's own objection to its fields together.
    #[error("{0}")]
    Whole(String),
}

impl de::Error for Misfit {
    fn custom<T: Display>(reason: T) -> Self {
        Self::Whole(reason.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Missing(field)
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::Repeated(field)
    }
}

pub(super) fn fill<T: DeserializeOwned>(values: impl IntoIterator<Item = (&'static str, Value)>) -> Result<T, Misfit> {
    T::deserialize(MapAccessDeserializer::new(Entries { values: values.into_iter(), field: "", value: Value::Null }))
}

struct Entries<I> {
    values: I,
    field: &'static str,
    value: Value,
}

impl<'de, I: Iterator<Item = (&'static str, Value)>> MapAccess<'de> for Entries<I> {
    type Error = Misfit;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Misfit> {
        let Some(entry) = self.values.next() else { return Ok(None) };
        (self.field, self.value) = entry;
        seed.deserialize(StrDeserializer::new(self.field)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Misfit> {
        let field = self.field;
        seed.deserialize(self.value.take()).map_err(|error| Misfit::Value { field, reason: error.to_string() })
    }
}
