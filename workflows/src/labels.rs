//! What Temporal's list shows and filters by: a memo, and search attributes where the namespace has them.

use serde::{Deserialize, Serialize};
use temporalio_common::search_attributes::{SearchAttributeKey, SearchAttributeUpdate};
use temporalio_common::{MemoValue, MemoValues};
use temporalio_sdk::WorkflowContext;
use waybill_api::Status;

const KIND: SearchAttributeKey<String> = SearchAttributeKey::keyword("WaybillKind");
const OWNER: SearchAttributeKey<String> = SearchAttributeKey::keyword("WaybillOwner");
const OUTCOME: SearchAttributeKey<String> = SearchAttributeKey::keyword("WaybillOutcome");

/// All are keywords.
pub fn search_attribute_names() -> [&'static str; 3] {
    [KIND.name(), OWNER.name(), OUTCOME.name()]
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Labels {
    pub kind: String,
    pub owner: String,
    /// Whether the namespace has the search attributes. To set one that it lacks would stall the workflow.
    pub is_searchable: bool,
}

impl Labels {
    pub fn memo(&self) -> MemoValues {
        let mut memo = MemoValues::new();
        memo.insert("kind", self.kind.clone()).insert("owner", self.owner.clone());
        memo
    }

    /// The outcome is among them from the start, since a namespace that lacks it must refuse them now, and not at the end.
    pub fn search_attributes(&self) -> [SearchAttributeUpdate; 3] {
        let outcome = OUTCOME.value_set(Status::Running.to_string());
        [KIND.value_set(self.kind.clone()), OWNER.value_set(self.owner.clone()), outcome]
    }

    /// Labels a workflow that was started without, as a child is.
    pub(crate) fn add_to<W>(&self, ctx: &WorkflowContext<W>) {
        if ctx.memo().contains_key("kind") || !ctx.patched("labels") {
            return;
        }
        // Text always converts.
        let _ = ctx.upsert_memo(self.memo().iter().map(|(name, value)| (name, Some(value.clone()))));
        if self.is_searchable {
            ctx.upsert_search_attributes(self.search_attributes());
        }
    }
}

/// Adds the task's final status to the labels that its workflow has.
pub(crate) fn add_outcome<W>(ctx: &WorkflowContext<W>, status: Status) {
    if ctx.memo().contains_key("kind") {
        let _ = ctx.upsert_memo([("outcome", Some(MemoValue::new(status.to_string())))]);
    }
    if ctx.search_attributes().contains_key(&KIND) {
        ctx.upsert_search_attributes([OUTCOME.value_set(status.to_string())]);
    }
}
