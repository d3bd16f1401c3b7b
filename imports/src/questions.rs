//! Ends the reading of a file: with its warnings, or with all the questions that are open.

use serde_json::{Map, Value, json};
use waybill_api::{Error, Items, Result, Source, engine};
use waybill_messages::{Diagnostic, Message, Prompt, message};
use waybill_sheets::problem::shorten;
use waybill_sheets::{ACCEPT, ReadOptions, acceptable_code, with_acceptance};

use crate::scan::Heading;
use crate::{abort, earlier};

const UNKNOWN_COLUMNS: &str = "unknown_columns";

/// Asks about a header that would go unread, though the owner has mapped it for an earlier file with the same headers.
pub(crate) async fn offer_mapping(source: &Source, heading: &Heading, notices: &mut [Diagnostic]) -> Result<()> {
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
pub(crate) fn conclude<T>(
    source: &Source,
    items: &mut Items<T>,
    notices: Vec<Diagnostic>,
    options: &ReadOptions,
) -> Result<()> {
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
