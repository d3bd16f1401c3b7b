//! How one task's file is read.

use std::sync::Arc;

use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;
use waybill_api::{Error, Kind, Param, Params, Result, Source, engine};
use waybill_messages::message;
use waybill_sheets::ReadOptions;
use waybill_sheets::read::Limits;
use waybill_sheets::rows::Matcher;
use waybill_sheets::values::zone_named;

use super::members::Members;
use super::{Check, FileReader};

/// Adds the parameters that settle how a file is read. One that the kind declares itself is that option too.
pub(super) fn declare(mut kind: Kind) -> Kind {
    for name in ReadOptions::names() {
        if kind.params.iter().all(|param| param.name != name) {
            kind = kind.param(Param::reading(name));
        }
    }
    kind
}

pub(super) struct Settings<T> {
    pub source: Source,
    pub members: Members,
    pub zone: Option<TimeZone>,
    pub read: ReadOptions,
    pub limits: Limits,
    pub check: Option<Arc<Check<T>>>,
}

impl<T: DeserializeOwned> FileReader<T> {
    pub(super) fn settings(&self, source: &Source) -> Result<Arc<Settings<T>>> {
        let members = Members::of::<T>(&self.sensitive)?;
        let own = ReadOptions { record: self.record.clone(), accept: self.accept.clone(), ..ReadOptions::default() };
        let read = own.with(source.params().iter().filter(|(name, _)| is_option(name))).map_err(Error::reject)?;
        let named = |zone| zone_named(zone).ok_or_else(|| Error::reject(message!(unknown_zone, zone = quoted(zone))));
        let zone = read.time_zone.as_deref().map(named).transpose()?;
        Matcher::new(&members.schema(false), &read).map_err(Error::reject)?;
        Ok(Arc::new(Settings {
            source: source.clone(),
            members,
            zone,
            read,
            limits: self.limits,
            check: self.check.clone(),
        }))
    }
}

impl<T> Settings<T> {
    /// The parameters that the kind declares for its own ends.
    pub fn own_params(&self) -> Params {
        let (mut params, declared) = (self.source.params().clone(), &engine::facts(&self.source).own_params);
        params.retain(|name, _| declared.contains(name) && !is_option(name));
        params
    }
}

fn is_option(name: &String) -> bool {
    ReadOptions::names().contains(name)
}
