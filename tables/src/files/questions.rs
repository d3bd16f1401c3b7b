//! Ends the reading of a file: with its warnings, or with all the questions that are open.

use serde::Serialize;
use serde_json::{Value, json};
use waybill_api::engine::ACCEPT;
use waybill_api::{Error, Items, Result, Source};
use waybill_sheets::{ACCEPTABLE, Notice, ReadOptions, Words};

use super::{abort, bilingual};

/// A question that the options accept stays as a warning.
pub fn conclude<T: Serialize>(
    source: &Source,
    items: &mut Items<T>,
    notices: Vec<Notice>,
    options: &ReadOptions,
) -> Result<()> {
    let (open, told): (Vec<Notice>, Vec<Notice>) =
        notices.into_iter().partition(|notice| notice.question.is_some() && !options.accepts(notice.code));
    if let Some(error) = error(source, open) {
        return Err(error);
    }
    for notice in told {
        let is_accepted = notice.question.is_some();
        items.tell(bilingual(if is_accepted { Notice::new(notice.code, notice.message) } else { notice }));
    }
    Ok(())
}

/// It has the code of the first question, and the words of all.
fn error(source: &Source, questions: Vec<Notice>) -> Option<Error> {
    let questions: Vec<Notice> = questions.into_iter().map(Notice::with_acceptance).collect();
    let first = questions.first()?;
    let mut data = json!({ "code": first.code });
    if let Some(column) = first.question.as_ref().and_then(|question| question.column.as_deref()) {
        data["column"] = column.into();
    }
    data["questions"] = questions.iter().map(|question| as_json(source, question)).collect();
    let message = joined(questions.iter().map(|question| &question.message));
    let advice = joined(questions.iter().filter_map(|question| question.advice.as_ref()));
    Some(abort(Notice { message, advice: Some(advice), ..first.clone() }).data(data))
}

/// In the shape of a [`Question`](waybill_api::Question).
fn as_json(source: &Source, notice: &Notice) -> Value {
    let question = notice.question.clone().unwrap_or_default();
    let settled = question.answers.iter().map(|value| json!({ "option": notice.option, "value": value }));
    let accepted = ACCEPTABLE.contains(&notice.code).then(|| json!({ "option": ACCEPT, "value": notice.code }));
    let cells = question.cells.iter().map(|it| json!({ "item_no": it.row, "header": it.header, "value": it.value }));
    let mut json = json!(bilingual(notice.clone()).get(source.options().language));
    (json["cells"], json["answers"]) = (cells.collect(), settled.chain(accepted).collect());
    json
}

fn joined<'a>(all: impl Iterator<Item = &'a Words>) -> Words {
    let (mut english, mut chinese): (Vec<&str>, Vec<&str>) = all.map(|it| (&*it.english, &*it.chinese)).unzip();
    english.dedup();
    chinese.dedup();
    Words { english: english.join("; "), chinese: chinese.join("；") }
}
