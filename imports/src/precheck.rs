//! What the precheck of every import does, around the stages of its destination.

use serde::Serialize;
use serde_json::{Map, Value, json};
use waybill_api::{Error, Items, Result, Source, engine};
use waybill_ledger::HeaderSet;
use waybill_messages::{Diagnostic, Message, Prompt};
use waybill_sheets::problem::shorten;
use waybill_sheets::rows::Digest;
use waybill_sheets::{ACCEPT, ReadOptions, UNKNOWN_COLUMNS, acceptable_code, with_acceptance};

use crate::scan::Heading;
use crate::{Claimant, Row, Scan, Written, abort, earlier};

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
        engine::note_read(items, scan.bytes_read);
        checks.check(blocks, items).await?;
    }
    let mut notices = scan.finish().await?;
    engine::findings(items).extensions.insert(HeaderSet(scan.heading.header_set.clone()));
    offer_mapping(source, &scan.heading, &mut notices).await?;
    notices.extend(checks.review(items).await?);
    notices.extend(written.notice(checks.has_unkeyed_rows()));
    notices.retain(|notice| notice.prompt.is_some() || !checks.is_quiet(&notice.code));
    conclude(source, items, notices, &scan.heading.options)?;
    checks.finish(scan.rows, items).await
}

/// Asks about a header that would go unread, though the owner has mapped it for an earlier file with the same headers.
async fn offer_mapping(source: &Source, heading: &Heading, notices: &mut [Diagnostic]) -> Result<()> {
    let Some(notice) = notices.iter_mut().find(|notice| notice.code == UNKNOWN_COLUMNS) else { return Ok(()) };
    let Some(Value::Object(accepted)) = earlier(source).accepted_mapping(&heading.header_set).await? else {
        return Ok(());
    };
    let is_lost = |(header, column): &(String, Value)| {
        heading.unfilled.iter().any(|name| name == column)
            && heading.options.headers.iter().all(|(own, _)| own != header)
    };
    let lost: Map<String, Value> = accepted.into_iter().filter(is_lost).collect();
    let Some(header) = lost.keys().next().map(|header| shorten(header)) else { return Ok(()) };
    let question = Diagnostic::new(UNKNOWN_COLUMNS, message!(mapped_before, header));
    *notice = question.settled_by("headers", message!(mapped_before_advice)).ask(Prompt::default().answers([lost]));
    Ok(())
}

/// A question that the options accept stays as a warning.
fn conclude<T>(source: &Source, items: &mut Items<T>, notices: Vec<Diagnostic>, options: &ReadOptions) -> Result<()> {
    let (open, told): (Vec<Diagnostic>, Vec<Diagnostic>) =
        notices.into_iter().partition(|notice| notice.prompt.is_some() && !options.accepts(&notice.code));
    if let Some(error) = error(source, open) {
        return Err(error);
    }
    for notice in told {
        let is_accepted = notice.prompt.is_some();
        engine::tell(items, if is_accepted { Diagnostic::new(notice.code, notice.message) } else { notice });
    }
    Ok(())
}

/// It has the code of the first question, and the words of all.
fn error(source: &Source, questions: Vec<Diagnostic>) -> Option<Error> {
    let questions: Vec<Diagnostic> = questions.into_iter().map(with_acceptance).collect();
    let first = questions.first()?;
    let mut data = json!({ "code": first.code });
    if let Some(column) = first.prompt.as_ref().and_then(|question| question.column.as_deref()) {
        data["column"] = column.into();
    }
    let ask = |it: &Diagnostic| json!(it.question(source.language(), acceptable_code(it).map(|code| (ACCEPT, code))));
    data["questions"] = questions.iter().map(ask).collect();
    let message = joined(questions.iter().map(|question| &question.message));
    let advice = joined(questions.iter().filter_map(|question| question.advice.as_ref()));
    Some(abort(Diagnostic { message, advice: Some(advice), ..first.clone() }).data(data))
}

fn joined<'a>(all: impl Iterator<Item = &'a Message>) -> Message {
    let mut clauses: Vec<Message> = all.cloned().collect();
    clauses.dedup();
    Message::clauses(clauses)
}
