//! What the precheck of every import does, around the stages of its destination.

use serde::Serialize;
use waybill_api::{Items, Result, Source, engine};
use waybill_ledger::HeaderSet;
use waybill_messages::Diagnostic;
use waybill_sheets::rows::Digest;

use crate::{Claimant, Row, Scan, Written, questions};

/// The stages that give a destination's rows their verdicts.
pub trait Checks: Send + Sync {
    type Row: Row;
    type Item: Serialize + Send;

    /// Reads the task's file once more, or else an `earlier` one of its chain, into this one's columns.
    fn scan(&self, earlier: Option<&Source>) -> impl Future<Output = Result<Scan<Self::Row>>> + Send;

    /// Of the row's cells alone, by which it is known in another file.
    fn digest(&self, row: &Self::Row) -> Digest;

    /// Whether written rows must claim their keys, since nothing else would keep another row from those.
    fn guards_written_keys(&self) -> bool;

    fn claim_written(&mut self, blocks: Vec<Vec<Self::Row>>, by: Claimant) -> impl Future<Output = Result<()>> + Send;

    /// Reads the whole file first if a verdict depends on rows further down, and gives a scan that is still unread.
    fn survey(&mut self, scan: Scan<Self::Row>) -> impl Future<Output = Result<Scan<Self::Row>>> + Send {
        async { Ok(scan) }
    }

    /// Reports the rows, but for those that have been [written](crate::Origin::Written).
    fn check(
        &mut self,
        blocks: Vec<Vec<Self::Row>>,
        items: &mut Items<Self::Item>,
    ) -> impl Future<Output = Result<()>> + Send;

    /// The warnings and questions that only all the rows together can raise.
    fn review(&mut self, items: &mut Items<Self::Item>) -> impl Future<Output = Result<Vec<Diagnostic>>> + Send;

    /// Whether nothing but the file keeps some rows from being written twice.
    fn has_unkeyed_rows(&self) -> bool;

    /// Whether a warning with this code is not wanted.
    fn is_quiet(&self, _code: &str) -> bool {
        false
    }

    /// Reports what had to wait for the end of a file of so many rows, once no question is open.
    fn finish(&mut self, _rows: u64, _: &mut Items<Self::Item>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}

pub async fn precheck<C: Checks>(
    source: &Source,
    scan: Scan<C::Row>,
    mut written: Written,
    mut checks: C,
    items: &mut Items<C::Item>,
) -> Result<()> {
    written.read(&mut checks).await?;
    let mut scan = checks.survey(scan).await?;
    while let Some(mut blocks) = scan.next().await {
        written.recognize(&checks, scan.heading.is_result, &mut blocks);
        checks.check(blocks, items).await?;
    }
    let mut notices = scan.finish().await?;
    engine::findings(items).extensions.insert(HeaderSet(scan.heading.header_set.clone()));
    questions::offer_mapping(source, &scan.heading, &mut notices).await?;
    notices.extend(checks.review(items).await?);
    notices.extend(written.notice(checks.has_unkeyed_rows()));
    notices.retain(|notice| notice.prompt.is_some() || !checks.is_quiet(&notice.code));
    questions::conclude(source, items, notices, &scan.heading.options)?;
    checks.finish(scan.rows, items).await
}
