//! What a task says about its file.

use std::sync::Arc;

use waybill_api::{Result, Source, engine};
use waybill_sheets::ReadOptions;
use waybill_sheets::read::{Input, Limits};
use waybill_sheets::values::{Repertoire, ValueOptions};

/// The task's file. Its path is valid while a clone of the source lives.
pub async fn input(source: &Source, options: ReadOptions, limits: Limits) -> Result<Input> {
    let (path, name) = (source.file().await?.to_owned(), source.name().to_owned());
    let edits = crate::earlier(source).edits().await?.map(Arc::new);
    // A template's mapping serves files of several kinds, where a task's own was made for this one.
    let own =
        ReadOptions::default().with(source.params().iter().filter(|(name, _)| *name == "headers")).unwrap_or_default();
    let mapped = own.headers.into_iter().filter(|pair| !pair.1.is_empty() && options.headers.contains(pair));
    let mapped = mapped.map(|(header, _)| header).collect();
    let mut input = Input::new(path, name, options, limits);
    (input.edits, input.mapped) = (edits, mapped);
    Ok(input)
}

/// `time_zone` is spelt as it is written after a time.
pub fn value_options(source: &Source, options: &ReadOptions, time_zone: Option<String>) -> ValueOptions {
    let repertoire =
        engine::facts(source).repertoire.characters().map(|(encoding, held)| Repertoire { encoding, held });
    ValueOptions { time_zone, repertoire, ..options.values() }
}
