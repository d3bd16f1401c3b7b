//! The questions and faults that an owner may accept.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use waybill_messages::Diagnostic;

/// The code of the question, or the warning, about headers that fill no column.
pub const UNKNOWN_COLUMNS: &str = "unknown_columns";

/// The codes of the questions and the failed rows for which an owner may take a file as it stands.
pub const ACCEPTABLE: [&str; 32] = [
    "same_file",
    UNKNOWN_COLUMNS,
    "other_sheets",
    "empty_column",
    "absent_erases",
    "hidden_rows",
    "rows_above_header",
    "unclear_header",
    "row_counter",
    "single_quotes",
    "links",
    "rows_in_cell",
    "backslashes",
    "swapped_dates",
    "merged_amount",
    "mixed_percent",
    "error_text",
    "abbreviated_number",
    "null_marker",
    "short_year",
    "ambiguous_hour",
    "future_year",
    "code_as_date",
    "hex_text",
    "mixed_currency",
    "mixed_unit",
    "broken_line",
    "second_table",
    "short_rows",
    "totals_row",
    "footnote",
    "changed_since",
];

pub fn acceptable_code(question: &Diagnostic) -> Option<&str> {
    Some(&*question.code).filter(|code| ACCEPTABLE.contains(code))
}

/// The question, with the advice that it can be accepted if it can.
pub fn with_acceptance(question: Diagnostic) -> Diagnostic {
    let advice = match (acceptable_code(&question), &question.advice) {
        (None, _) => return question,
        (Some(code), Some(advice)) => message!(or_accept, advice, code),
        (Some(code), None) => message!(accept_advice, code),
    };
    question.advise(advice)
}

type Params = Map<String, Value>;

/// The parameter by which an owner takes a file as it stands. It is no part of what makes two tasks the same.
pub const ACCEPT: &str = "accept";

/// Adds codes, given as a list or as text, to those that the parameters accept.
pub fn add_accepted(params: &mut Params, codes: &Value) {
    let all: BTreeSet<String> = params.get(ACCEPT).into_iter().chain([codes]).flat_map(listed).collect();
    if !all.is_empty() {
        params.insert(ACCEPT.into(), Vec::from_iter(all).join(",").into());
    }
}

pub fn accepts(params: &Params, code: &str) -> bool {
    params.get(ACCEPT).is_some_and(|codes| listed(codes).iter().any(|accepted| accepted == code))
}

fn listed(codes: &Value) -> Vec<String> {
    let text = codes.as_str().map_or_else(|| codes.to_string(), str::to_owned);
    let words = text.split([',', ' ', '"', '[', ']']).filter(|code| !code.is_empty() && !codes.is_null());
    words.map(str::to_owned).collect()
}

pub fn without_accepted(params: &Params) -> Params {
    params.iter().filter(|(name, _)| *name != ACCEPT).map(|(name, value)| (name.clone(), value.clone())).collect()
}
