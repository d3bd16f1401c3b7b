//! The parameter by which an owner takes a file as it stands. It is no part of what makes two tasks the same.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::Params;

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
