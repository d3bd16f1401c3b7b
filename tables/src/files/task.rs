//! What a task says about its file.

use waybill_api::{Result, Source, engine};
use waybill_sheets::read::{Input, Limits};
use waybill_sheets::values::{Repertoire, ValueOptions};
use waybill_sheets::{Cancellation, Language, ReadOptions};

/// The task's file. Its path is valid while a clone of the source lives.
pub async fn input(source: &Source, options: ReadOptions, limits: Limits) -> Result<Input> {
    let (path, name) = (source.file().await?.to_owned(), source.name().to_owned());
    Ok(Input { path, name, options, limits, cancellation: Cancellation::default() })
}

pub fn language(source: &Source) -> Language {
    if source.language() == waybill_api::Language::Chinese { Language::Chinese } else { Language::English }
}

/// `time_zone` is spelt as it is written after a time.
pub fn value_options(source: &Source, options: &ReadOptions, time_zone: Option<String>) -> ValueOptions {
    let repertoire = engine::repertoire(source).characters().map(|(encoding, held)| Repertoire { encoding, held });
    ValueOptions { time_zone, repertoire, ..options.values() }
}
