//! Sums up the failures of a precheck by column and cause.

use std::cmp::Reverse;
use std::collections::HashMap;

use waybill_messages::Diagnostic;

use super::sink::MAX_CHANGES;
use super::{Cause, RawItem};
use crate::{FailureGroup, Options, Outcome, Problem, Stage};

/// Causes beyond so many are left out. The details have them all.
const MOST_CAUSES: usize = 1_000;
pub const GROUPS_KEPT: usize = 20;
const MESSAGE_CHARS: usize = 300;

#[derive(Default)]
pub struct Tally {
    groups: HashMap<(Option<String>, Option<String>, String), FailureGroup>,
    /// The items that pass, and are expected to be left out.
    pub filtered: i64,
    /// See [`Findings::missing`](super::Findings::missing).
    pub missing: (i64, Vec<String>),
}

impl Tally {
    pub fn has_failures(&self) -> bool {
        !self.groups.is_empty()
    }

    #[inline]
    pub fn add(&mut self, item: &RawItem) {
        let Some(message) = &item.notes().message else { return self.add_passed(item) };
        if item.notes().causes.is_empty() {
            // Such a message may quote the item, so only a code can tell causes apart.
            self.count(item.no, item.notes().problems.first(), String::new(), message, None);
        }
        for Cause { problem, message, value } in &item.notes().causes {
            // Causes that differ in a length or a row number are one.
            let words = message.replace(|c: char| c.is_ascii_digit(), "");
            self.count(item.no, Some(problem), words, message, value.as_ref());
        }
    }

    #[inline]
    fn add_passed(&mut self, item: &RawItem) {
        match item.expected {
            Outcome::Filtered => self.filtered += 1,
            Outcome::Updated | Outcome::Deleted if item.is_missing => {
                let (count, keys) = &mut self.missing;
                *count += 1;
                keys.extend((keys.len() < MAX_CHANGES).then(|| item.key.to_string()));
            }
            _ => {}
        }
    }

    fn count(&mut self, item_no: i64, problem: Option<&Problem>, words: String, message: &str, value: Option<&String>) {
        let (code, field) =
            (problem.map(|problem| problem.code.clone()), problem.and_then(|problem| problem.field.clone()));
        let (key, has_room) = ((code, field, words), self.groups.len() < MOST_CAUSES);
        if let Some(group) = self.groups.get_mut(&key) {
            group.count += 1;
        } else if has_room {
            let (code, field, value) = (key.0.clone(), key.1.clone(), value.cloned());
            let message = message.chars().take(MESSAGE_CHARS).collect();
            self.groups
                .insert(key, FailureGroup { stage: Stage::Validating, code, field, count: 1, item_no, message, value });
        }
    }

    /// The largest first.
    pub fn into_groups(self) -> Vec<FailureGroup> {
        let mut groups: Vec<FailureGroup> = self.groups.into_values().collect();
        groups.sort_by_cached_key(|group| (Reverse(group.count), group.item_no, group.message.clone()));
        groups.truncate(GROUPS_KEPT);
        groups
    }
}

/// When the failures were counted, which decides what the owner is told.
#[derive(Clone, Copy, Debug)]
pub enum CountedIn {
    DryRun,
    Precheck,
    Processing,
}

/// Why the task fails, if more of its items have failed than its limit allows.
pub fn judge_error_limit(options: &Options, counted: CountedIn, failed: i64, total: i64) -> Option<Diagnostic> {
    let limit = options.max_errors.filter(|limit| failed > limit.allowed(total))?;
    let message = match counted {
        CountedIn::DryRun => message!(error_limit_dry_run, failed, total, limit),
        CountedIn::Precheck => message!(error_limit_precheck, failed, total, limit),
        CountedIn::Processing if options.atomic => message!(error_limit_atomic, limit),
        CountedIn::Processing => message!(error_limit_processing, limit),
    };
    Some(Diagnostic::new("error_limit", message))
}
