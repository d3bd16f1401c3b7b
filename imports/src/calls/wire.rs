//! The JSON of a request, and what makes an answer fit it.

use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use waybill_api::{Outcome, Source};
use waybill_ledger::clip;
use waybill_sheets::problem::{Fault, Field, MASK, Reason};

use super::Trouble;

const MESSAGE_CHARS: usize = 500;

pub struct SentRow {
    pub item_no: i64,
    pub key: String,
    /// A JSON object on one line.
    pub values: String,
}

/// What is said of one row. A key that is misspelt must not let the row pass, so unknown ones are refused.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    item_no: i64,
    pub values: Option<Box<RawValue>>,
    problems: Option<Vec<Objection>>,
    skip: Option<bool>,
    pub outcome: Option<Outcome>,
    result_id: Option<Value>,
    /// A row may come back as it was sent.
    #[serde(default, rename = "key")]
    _key: IgnoredAny,
}

/// One of a row's `problems`.
#[derive(Debug, Deserialize, serde::Serialize)]
pub struct Objection {
    pub field: Option<String>,
    pub message: String,
}

#[derive(Deserialize)]
struct Body {
    rows: Option<Vec<Answer>>,
    /// In seconds. It is how a command asks for a wait.
    retry_after: Option<f64>,
}

impl SentRow {
    pub(super) fn bytes(&self) -> usize {
        self.key.len() + self.values.len() + 48
    }
}

impl Answer {
    pub fn problems(&mut self) -> Vec<Objection> {
        self.problems.take().unwrap_or_default()
    }

    pub fn skips(&self) -> bool {
        self.skip == Some(true)
    }

    pub fn result_id(&self) -> Option<String> {
        self.result_id.as_ref().map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned))
    }
}

impl Objection {
    /// `cell` is the field that it names with its value, if the row has that. `secrets` are the row's sensitive values.
    pub fn reason(&self, cell: Option<(&Field, &str)>, secrets: &[String]) -> Reason {
        let secrets = secrets.iter().filter(|secret| !secret.is_empty());
        let message = secrets.fold(self.message.clone(), |message, secret| message.replace(secret, MASK));
        let fault = Fault::Rejected { message: clip(&message, MESSAGE_CHARS).into_owned() };
        match (cell, &self.field) {
            (Some((field, value)), _) => Reason::cell(field, value, fault),
            (None, Some(name)) if !name.is_empty() => Reason::cell(&Field::new(clip(name, 64)), "", fault),
            (None, _) => Reason::row(fault),
        }
    }
}

/// One line, with its end.
pub(super) fn request(source: &Source, rows: &[SentRow]) -> Vec<u8> {
    let head =
        json!({ "task": source.task_id(), "kind": source.kind(), "owner": source.owner(), "scope": source.scope() });
    let mut text = head.to_string();
    text.reserve(rows.iter().map(SentRow::bytes).sum());
    text.pop();
    text.push_str(r#","rows":["#);
    for (place, SentRow { item_no, key, values }) in rows.iter().enumerate() {
        let comma = if place == 0 { "" } else { "," };
        text.extend([comma, r#"{"item_no":"#, itoa::Buffer::new().format(*item_no), r#","key":"#]);
        super::values::push_string(key, &mut text);
        text.extend([r#","values":"#, values, "}"]);
    }
    text.push_str("]}\n");
    text.into_bytes()
}

/// `rows` ascend by their numbers.
pub(super) fn answers(body: &[u8], rows: &[SentRow]) -> Result<Vec<Answer>, Trouble> {
    let unfit = |cause: &str| Trouble::Lasting(message!(call_malformed, cause = clip(cause, 200)));
    let mut answers = match serde_json::from_slice(body).map_err(|error| unfit(&error.to_string()))? {
        Body { rows: Some(answers), .. } => answers,
        Body { retry_after: Some(seconds), .. } => {
            let wait = Duration::try_from_secs_f64(seconds).ok().filter(|wait| !wait.is_zero());
            return Err(Trouble::Passing(message!(call_busy), wait));
        }
        Body { .. } => return Err(Trouble::Lasting(message!(call_without_rows))),
    };
    answers.sort_by_key(|answer| answer.item_no);
    for place in 0..answers.len().max(rows.len()) {
        let (sent, answered) = (rows.get(place).map(|row| row.item_no), answers.get(place).map(|it| it.item_no));
        match (sent, answered) {
            (Some(row), _) if answered.is_none_or(|answered| answered > row) => {
                return Err(Trouble::Lasting(message!(call_lacks_row, row)));
            }
            (_, Some(row)) if sent != answered => return Err(Trouble::Lasting(message!(call_extra_row, row))),
            _ => {}
        }
    }
    Ok(answers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(body: &str) -> String {
        let rows = [2, 5].map(|item_no| SentRow { item_no, key: String::new(), values: "{}".into() });
        match answers(body.as_bytes(), &rows) {
            Ok(answers) => format!("{:?}", Vec::from_iter(answers.iter().map(|answer| answer.item_no))),
            Err(Trouble::Lasting(cause)) => cause.english(),
            Err(Trouble::Passing(_, wait)) => format!("{wait:?}"),
        }
    }

    #[test]
    fn an_answer_names_each_row_once_in_any_order() {
        let of = |numbers: &[i64]| {
            judged(&json!({ "rows": Vec::from_iter(numbers.iter().map(|no| json!({ "item_no": no }))) }).to_string())
        };
        assert_eq!(of(&[5, 2]), "[2, 5]");
        assert_eq!(
            [of(&[]), of(&[5]), of(&[2, 6])].map(|text| text.replace("said nothing of row ", "")),
            ["2", "2", "5"]
        );
        for (numbers, row) in [(&[2, 2, 5][..], 2), (&[2, 5, 5], 5), (&[1, 2, 5], 1), (&[2, 5, 9], 9)] {
            assert_eq!(of(numbers), format!("answered for row {row} more often than it was asked"));
        }
    }

    #[test]
    fn anything_else_is_refused_unless_it_asks_for_a_wait() {
        assert!(judged(r#"{"rows": [{"item_no": 2, "errors": ["x"]}, {"item_no": 5}]}"#).contains("field `errors`"));
        assert!(judged(r#"{"rows": [{"item_no": 2, "skip": "no"}, {"item_no": 5}]}"#).contains("expected a boolean"));
        assert!(judged("<html>").starts_with("gave an answer that cannot be read"));
        assert_eq!(judged(r#"{"ok": true}"#), "gave an answer that has no `rows`");
        assert_eq!([judged(r#"{"retry_after": 1.5}"#), judged(r#"{"retry_after": -1}"#)], ["Some(1.5s)", "None"]);
    }
}
