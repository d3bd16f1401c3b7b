//! How one task's file is read.

use jiff::tz::TimeZone;
use waybill_api::{Error, Kind, Param, Result, Source};
use waybill_sheets::ReadOptions;
use waybill_sheets::read::{Input, Limits};
use waybill_sheets::rows::{Matcher, RowReader, Schema};
use waybill_sheets::values::{ValueOptions, zone_named};
use waybill_tables::files;

use super::members::Members;
use super::shape::LOCAL;

/// The options that a kind may declare itself, to give them a default. Under any other name, a parameter that it
/// declares is its own, so that a new option takes no name away from a program.
const DECLARABLE: [&str; 9] =
    ["sheet", "encoding", "separator", "header_row", "columns", "null", "no_trim", "date_order", "decimal"];

/// Adds the parameters that settle how a file is read.
pub(super) fn declare(mut kind: Kind) -> Kind {
    for name in ReadOptions::names() {
        if kind.params.iter().all(|param| param.name != name) {
            kind = kind.param(Param::reading(name));
        }
    }
    kind
}

/// Whether the parameter with an option's name is that option.
pub(super) fn is_option(source: &Source, name: &str) -> bool {
    DECLARABLE.contains(&name) || !source.is_own_param(name)
}

pub(super) fn is_reading_option(source: &Source, name: &str) -> bool {
    ReadOptions::names().iter().any(|option| option == name) && is_option(source, name)
}

pub(super) struct Settings {
    pub members: Members,
    pub zone: Option<TimeZone>,
    read: ReadOptions,
    limits: Limits,
}

impl Settings {
    pub fn new(source: &Source, members: Members, own: &ReadOptions, limits: Limits) -> Result<Self> {
        let given = source.params().iter().filter(|(name, _)| is_reading_option(source, name));
        let read = own.with(given).map_err(Error::reject)?;
        let zone = read.time_zone.as_deref().map(|zone| {
            let unknown =
                format!("unknown time zone {zone:?}: give a name such as Asia/Shanghai, or an offset such as +08:00");
            zone_named(zone).ok_or(Error::reject(unknown))
        });
        Matcher::new(&members.schema(false), &read).map_err(Error::reject)?;
        Ok(Self { members, zone: zone.transpose()?, read, limits })
    }

    pub async fn open(&self, source: &Source) -> Result<(RowReader, files::CancelOnDrop)> {
        let input = self.input(source).await?;
        let cancel = files::CancelOnDrop(input.cancellation.clone());
        let (schema, values) = (self.schema(), self.values(source));
        Ok((tokio::task::spawn_blocking(move || RowReader::open(input, schema, &values)).await??, cancel))
    }

    pub async fn input(&self, source: &Source) -> Result<Input> {
        files::input(source, self.read.clone(), self.limits).await
    }

    pub fn schema(&self) -> Schema {
        self.members.schema(self.zone.is_some())
    }

    pub fn values(&self, source: &Source) -> ValueOptions {
        files::value_options(source, &self.read, Some(LOCAL.into()))
    }
}
