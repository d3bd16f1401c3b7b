use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use waybill_messages::message;

use crate::{Error, Result};

const MAX_BYTES: usize = 64 * 1024;

/// A few named values, at most 64 KiB as JSON, that commit with the work and come back after a crash or restart.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub(crate) values: Map<String, Value>,
    pub(crate) changed: bool,
}

impl Context {
    /// The value under `key`, if there is one.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.values.get(key).map(T::deserialize).transpose()?)
    }

    /// Keeps `value` under `key`.
    pub fn set(&mut self, key: impl Into<String>, value: impl Serialize) -> Result<()> {
        self.values.insert(key.into(), serde_json::to_value(value)?);
        self.changed = true;
        if serde_json::to_vec(&self.values)?.len() > MAX_BYTES {
            return Err(Error::abort(message!(context_too_large)));
        }
        Ok(())
    }
}
