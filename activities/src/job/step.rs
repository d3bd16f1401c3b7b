//! A step of a job, and where each of its endings leads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use waybill_api::{Param, ParamType, Params, Status};
use waybill_messages::Message;

use crate::error::Result;
use crate::location::split_query;

pub(super) const NEXT: &str = "next";
pub(super) const END: &str = "end";
pub(super) const FAIL: &str = "fail";
const ENDINGS: [Status; 3] = [Status::Succeeded, Status::PartialFailed, Status::Failed];

/// One step of a [`Job`](super::Job).
///
/// In its file, its output and its text parameters, `{name}` stands for a parameter of the job, and `{context.name}` for a value
/// that an earlier step left in the context.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    kind: String,
    name: Option<String>,
    pub(super) file: Option<String>,
    /// Whether the file is a URL whose query has been left out here, since it may be secret.
    #[serde(default)]
    pub(super) lacks_query: bool,
    #[serde(default)]
    pub(crate) newest: bool,
    #[serde(default)]
    pub(super) output: Option<String>,
    #[serde(default)]
    pub(super) params: Params,
    #[serde(default)]
    pub(super) on: BTreeMap<String, String>,
}

impl Step {
    /// A step that runs this kind, and is named after it.
    pub fn new(kind: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            name: None,
            file: None,
            lacks_query: false,
            newest: false,
            output: None,
            params: Params::new(),
            on: BTreeMap::new(),
        }
    }

    /// Names the step, which a job needs if it runs one kind twice.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// The path or URL of its input, which a worker reads when the step's turn comes. `{upload}` is the file
    /// that the job was started with. A name with `*` takes the one file that matches, which no earlier run has loaded.
    #[must_use]
    pub fn file(mut self, file: impl Into<String>) -> Self {
        self.file = Some(file.into());
        self
    }

    /// Takes the newest of several files that match, as a sync always does. Otherwise they fail the job.
    #[must_use]
    pub fn newest(mut self) -> Self {
        self.newest = true;
        self
    }

    /// The path or URL to which the step's file is delivered, whole or not at all. Its ending chooses an export's format.
    /// Here `{today}` and `{yesterday}` need no declaring.
    #[must_use]
    pub fn output(mut self, output: impl Into<String>) -> Self {
        self.output = Some(output.into());
        self
    }

    /// Sets a parameter. The job's own are passed on to a kind that declares the same names.
    #[must_use]
    pub fn param(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.params.insert(name.into(), value.into());
        self
    }

    /// Says what follows if the step ends as `succeeded`, `partial_failed` or `failed`: a step's name, `next`, `end` or
    /// `fail`. By default a failed step fails the job, and any other leads to the next.
    #[must_use]
    pub fn on(self, status: Status, then: impl Into<String>) -> Self {
        self.on_exit(status.as_str(), then)
    }

    /// Says the same for one of its kind's [`exit_statuses`](waybill_api::Kind::exit_statuses), which goes before the status.
    #[must_use]
    pub fn on_exit(mut self, exit_status: impl Into<String>, then: impl Into<String>) -> Self {
        self.on.insert(exit_status.into(), then.into());
        self
    }

    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.kind)
    }

    /// Sets a parameter to a value that has no placeholders. A mapping adds to the one that it has.
    pub(crate) fn settle(&mut self, name: &str, value: &Value) {
        match (self.params.entry(name).or_insert(Value::Null), value) {
            (Value::Object(pairs), Value::Object(more)) => pairs.extend(more.clone()),
            (place, Value::String(text)) => *place = text.replace('{', "{{").replace('}', "}}").into(),
            (place, value) => *place = value.clone(),
        }
    }

    pub(super) fn kind(&self) -> &str {
        &self.kind
    }

    /// Whether a `*` in its file may match several.
    pub(super) fn has_pattern(&self) -> bool {
        self.file.as_deref().is_some_and(|file| file.contains('*') && split_query(file).is_none())
    }

    /// The step as a job stores it.
    pub(super) fn without_query(mut self) -> Self {
        if let Some((address, _)) = self.file.as_deref().and_then(split_query) {
            (self.file, self.lacks_query) = (Some(address.to_owned()), true);
        }
        self
    }

    pub(crate) fn reads_upload(&self) -> bool {
        self.file.as_deref() == Some("{upload}")
    }

    pub(super) fn after(&self, status: Status, exit_status: Option<&str>) -> &str {
        let then = exit_status.and_then(|exit| self.on.get(exit)).or(self.on.get(status.as_str()));
        then.map_or(if status == Status::Failed { FAIL } else { NEXT }, String::as_str)
    }

    /// What follows when a restart meets this ending. It passes over a step that stopped the job though it completed.
    pub(super) fn after_restart(&self, status: Status, exit_status: Option<&str>) -> &str {
        let is_its_own = exit_status.is_some_and(|exit| self.on.contains_key(exit));
        match self.after(status, exit_status) {
            FAIL if status == Status::PartialFailed || (status == Status::Succeeded && is_its_own) => NEXT,
            then => then,
        }
    }

    pub(super) fn goes_on_after_failures(&self) -> bool {
        [Status::PartialFailed, Status::Failed]
            .iter()
            .filter_map(|it| self.on.get(it.as_str()))
            .any(|then| then != FAIL)
    }

    /// All that can follow it.
    pub(super) fn ways(&self) -> impl Iterator<Item = &str> {
        let exit_statuses = self.on.keys().map(|exit| Some(exit.as_str())).filter(|exit| !exit.is_some_and(is_ending));
        let endings = exit_statuses.chain([None]).flat_map(|exit| ENDINGS.map(|status| (status, exit)));
        endings.flat_map(|(status, exit)| [self.after(status, exit), self.after_restart(status, exit)])
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.locations().chain(self.params.values().filter_map(Value::as_str))
    }

    pub(super) fn locations(&self) -> impl Iterator<Item = &str> {
        self.output.as_deref().into_iter().chain(self.file.as_deref())
    }
}

pub(super) fn is_ending(word: &str) -> bool {
    ENDINGS.iter().any(|ending| ending.as_str() == word)
}

/// The step that `then` leads to from the one at `index`.
pub(super) fn successor(steps: &[&Step], index: usize, then: &str) -> Option<usize> {
    match then {
        NEXT => Some(index + 1).filter(|next| *next < steps.len()),
        name => steps.iter().position(|step| step.name() == name),
    }
}

pub(super) const CONTEXT: &str = "context.";

/// Replaces each placeholder with what `value_of` gives for its name.
/// They are `{name}` and `{context.name}`, and `{{` and `}}` stand for braces.
pub(super) fn replace(
    text: &str,
    mut value_of: impl FnMut(&str) -> Result<String, Message>,
) -> Result<String, Message> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some(at) = rest.find(['{', '}']) {
        filled.push_str(&rest[..at]);
        rest = &rest[at..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            filled.push_str(&rest[..1]);
            rest = &rest[2..];
        } else {
            let unpaired = || message!(unpaired_brace, text = quoted(split_query(text).map_or(text, |it| it.0)));
            let (name, after) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).ok_or_else(unpaired)?;
            filled.push_str(&value_of(name)?);
            rest = after;
        }
    }
    Ok(filled + rest)
}

pub(super) fn names(text: &str) -> Result<Vec<String>, Message> {
    let mut names = Vec::new();
    replace(text, |name| {
        names.push(name.to_owned());
        Ok(String::new())
    })?;
    Ok(names)
}

pub(super) fn fill(text: &str, params: &Map<String, Value>, context: &Map<String, Value>) -> Result<String, Message> {
    replace(text, |name| match name.strip_prefix(CONTEXT).map_or_else(|| params.get(name), |key| context.get(key)) {
        Some(Value::String(text)) => Ok(text.clone()),
        Some(value) => Ok(value.to_string()),
        None => Err(message!(placeholder_without_value, name)),
    })
}

/// For a date whose default is `{today}` or `{yesterday}`: how long before the job's own day that is.
pub fn days_ago(param: &Param) -> Option<i64> {
    match param.default.as_ref().filter(|_| param.value_type == ParamType::Date)?.as_str()? {
        "{today}" => Some(0),
        "{yesterday}" => Some(1),
        _ => None,
    }
}
