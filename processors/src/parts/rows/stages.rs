//! The stages of a struct's precheck: the import's own check, and then its key.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use waybill_api::engine::MAX_KEY_CHARS;
use waybill_api::engine::Rejection;
use waybill_api::{Error, Item, Items, Problem, Reaction, Result, Source, engine};
use waybill_imports::{self as imports, Checks, Claimant, Origin, Overlap, Reloads, Row, Scan, Written};
use waybill_messages::Diagnostic;
use waybill_sheets::problem::{Fault, Field, Reason};
use waybill_sheets::rows::{Digest, FirstRows};

use super::parser::{Failure, Record};
use super::{FileReader, Settings};

/// What [`Import::check`](crate::parts::Import::check) does.
pub(in crate::parts) trait RowCheck<T>: Sync {
    fn check(&self, row: &T, source: &Source) -> impl Future<Output = Result<()>> + Send;
}

impl<T> RowCheck<T> for () {
    fn check(&self, _: &T, _: &Source) -> impl Future<Output = Result<()>> + Send {
        std::future::ready(Ok(()))
    }
}

struct Stages<'a, T, C> {
    reader: &'a FileReader<T>,
    settings: Arc<Settings<T>>,
    check: &'a C,
    first_rows: FirstRows,
    reloads: Reloads,
    is_result: bool,
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> FileReader<T> {
    pub(in crate::parts) async fn precheck(
        &self,
        source: &Source,
        check: &impl RowCheck<T>,
        items: &mut Items<T>,
    ) -> Result<()> {
        let settings = self.settings(source)?;
        let (opened, written) = (imports::open(source, &settings).await?, Written::of(source).await?);
        let (read, is_result) = (&opened.0.reader.input().options, opened.0.reader.is_result());
        let mut reloads = Reloads::new(source, None, read, &settings.own_params());
        if self.key.is_none() && !reloads.is_accepted() {
            reloads.look_back(source, &written).await?;
        }
        let stages = Stages { reader: self, settings, check, first_rows: FirstRows::default(), reloads, is_result };
        imports::precheck(source, Scan::start(opened), written, stages, items).await
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static, C: RowCheck<T>> Checks for Stages<'_, T, C> {
    type Row = Record<T>;
    type Item = T;

    async fn check(&mut self, blocks: Vec<Vec<Record<T>>>, items: &mut Items<T>) -> Result<()> {
        let source = self.settings.source.clone();
        for mut record in blocks.into_iter().flatten().filter(|record| record.origin != Origin::Written) {
            if self.reader.key.is_none() && self.reloads.passes_over(record.no, record.origin) {
                continue;
            }
            if let Some(data) = record.data.as_ref().filter(|_| record.passes()) {
                let checked = self.check.check(data, &source).await;
                record.apply(checked)?;
            }
            let key = self.claim(&mut record);
            items.push(record.into_item(key, &source)).await?;
        }
        Ok(())
    }

    async fn scan(&self, earlier: Option<&Source>) -> Result<Scan<Record<T>>> {
        let source = earlier.unwrap_or(&self.settings.source);
        Ok(Scan::start(imports::open(source, &self.reader.settings(source)?).await?))
    }

    fn digest(&self, record: &Record<T>) -> Digest {
        record.digest
    }

    fn guards_written_keys(&self) -> bool {
        self.reader.key.is_some()
    }

    async fn claim_written(&mut self, blocks: Vec<Vec<Record<T>>>, by: Claimant) -> Result<()> {
        for record in blocks.iter().flatten() {
            if let Some((key, data)) = self.reader.key.as_ref().zip(record.data.as_ref()) {
                self.first_rows.claim(Digest::of(&key(data), 0), by.number(record.no));
            }
        }
        Ok(())
    }

    async fn review(&mut self, items: &mut Items<T>) -> Result<Vec<Diagnostic>> {
        // Each round of fixing gives a result file the same name, and only the rows that are left.
        Ok(self.reloads.notices(Overlap { unkeyed: !self.is_result, passed_over: true }, items))
    }

    fn has_unkeyed_rows(&self) -> bool {
        self.reloads.has_unkeyed_rows()
    }
}

impl<T, C> Stages<'_, T, C> {
    /// The key of a row that passes, if the reader gives keys. A row that cannot have its key fails.
    fn claim(&mut self, record: &mut Record<T>) -> Option<String> {
        let key = self.reader.key.as_ref()?(record.data.as_ref().filter(|_| record.failure.is_none())?);
        let digest = Digest::of(&key, 0);
        let fault = match (key.chars().count(), self.first_rows.get(digest)) {
            (0, _) => Fault::Required,
            (length, _) if length > MAX_KEY_CHARS => Fault::TooLong { max: MAX_KEY_CHARS, length },
            _ if key.contains('\0') => Fault::NulCharacter,
            (_, Some(first_row)) => Claimant::fault(first_row),
            (_, None) => {
                self.first_rows.claim(digest, Claimant::OwnFile.number(record.no));
                return Some(key);
            }
        };
        let (problem, reason) = (Problem::new(fault.code()), Reason::cell(&Field::new("key"), &key, fault));
        record.failure = Some(Failure::Rejected(Error::reject(reason.message()).problem(problem)));
        None
    }
}

impl<T> Record<T> {
    /// Fails the row if a check has rejected it. Any other error is not about the row, and is passed on.
    pub fn apply(&mut self, checked: Result<()>) -> Result<()> {
        match checked {
            Err(error) if error.reaction() == Reaction::Reject => self.failure = Some(Failure::Rejected(error)),
            other => other?,
        }
        Ok(())
    }

    fn into_item(self, key: Option<String>, source: &Source) -> Item<T> {
        let (no, name) = (self.no, self.name.filter(|_| key.is_none()));
        let key = key.unwrap_or_else(|| format!("{}:{no}", source.origin_id()));
        let mut item = match (self.failure, self.data) {
            (None, Some(data)) => Item::pass(no, key, data),
            (Some(Failure::Rejected(error)), data) => {
                let Rejection { message, problems } = engine::failure(error).rejection(source.language());
                engine::with_data(problems.into_iter().fold(Item::fail(no, key, message), Item::problem), data)
            }
            (Some(Failure::OfCells(failure)), _) => failure.into_item(no, key, source.language()),
            (None, None) => Item::fail(no, key, message!(unexpected_error).in_language(source.language())),
        };
        let notes = engine::raw(&mut item).notes_mut();
        (notes.name, notes.display) = (name, Some(self.display).filter(|display| !display.is_empty()));
        item
    }
}
