//! What the front ends need beside tasks: the kinds, the servers' health, the users and the operator's chores.

use std::time::Duration;

use waybill_activities::{DryRun, KindConfig, Registry};
use waybill_api::{Owner, Task};
use waybill_ledger::{Purge, Purged, Result};
use waybill_messages::message;

use super::TaskService;
use crate::config::HttpTable;
use crate::{Download, ErrorKind, Served, Submission};

impl TaskService {
    pub(crate) fn registry(&self) -> &Registry {
        &self.engine.registry
    }

    pub(crate) fn http_settings(&self) -> &HttpTable {
        &self.config.http
    }

    pub(crate) fn deployment(&self) -> &str {
        self.engine.ledger.deployment()
    }

    /// The same for all processes that would run the same tasks.
    pub(crate) fn worker_key(&self) -> String {
        format!("{} {:?}", self.engine.ledger.prefix(), self.registry().processors())
    }

    /// A workflow's page in Temporal's web UI is this, followed by its id.
    pub(crate) fn workflows_url(&self) -> Option<String> {
        let (ui, namespace) = self.temporal_ui.as_deref().zip(self.engine.temporal.namespace())?;
        Some(format!("{}/namespaces/{namespace}/workflows/", ui.trim_end_matches('/')))
    }

    pub(crate) async fn blank_workbook(&self, kind: &Submission, owner: &Owner) -> Served<Download> {
        DryRun::blank(self.registry(), &self.engine.pools.business, kind, owner).await
    }

    /// Whether the kind's table lets a task be undoable. Where that cannot be told at once, the creation will tell.
    pub(crate) async fn can_undo(&self, kind: &KindConfig) -> bool {
        let mut kind = kind.clone();
        kind.options.undoable = true;
        let checked = kind.validate_template(self.registry(), &self.engine.pools.business, &[]);
        !matches!(tokio::time::timeout(Duration::from_secs(2), checked).await, Ok(Err(error)) if error.kind() == ErrorKind::Invalid)
    }

    /// Refuses to serve imports whose files could set any column.
    pub(crate) fn require_only(&self) -> Served<()> {
        let registry = self.registry();
        let open = registry.kinds().filter(|kind| crate::built_in::lacks_only(kind) && registry.is_offered(kind));
        match open.map(|kind| kind.name.as_str()).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => Ok(()),
            names => Err(waybill_activities::ServiceError::setup(message!(imports_need_only, names))),
        }
    }

    /// A template whose table is missing is logged, and keeps no other kind from running.
    pub(crate) async fn log_template_faults(&self) {
        let review = self.config.check_templates(self.registry(), &self.engine.pools.business).await;
        review.mistakes.iter().for_each(|mistake| tracing::error!("{mistake}"));
        review.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }

    pub(crate) async fn probe_ledger(&self) -> Result<()> {
        self.engine.ledger.check().await
    }

    pub(crate) async fn probe_store(&self) -> Result<()> {
        self.engine.store.probe().await
    }

    pub(crate) async fn probe_temporal(&self) -> Served<()> {
        self.engine.temporal.probe().await
    }

    pub(crate) async fn metrics(&self) -> String {
        self.engine.metrics().await
    }

    /// The kinds that no living worker of the deployment runs.
    pub(crate) async fn kinds_without_worker(&self) -> Result<Vec<&str>> {
        let staffed = self.engine.ledger.staffed_processors().await?;
        let kinds = self.registry().kinds().filter(|kind| !staffed.contains(&kind.processor));
        Ok(kinds.map(|kind| kind.name.as_str()).collect())
    }

    /// Whether this program's worker has anything to do.
    pub(crate) async fn has_work(&self) -> Result<bool> {
        self.engine.ledger.has_work(&self.registry().processors()).await
    }

    /// For a worker that is about to stop: gives the workflow of a final task a moment to close.
    pub(crate) async fn let_workflow_close(&self, task: &Task) {
        self.engine.temporal.let_workflow_close(task).await;
    }

    pub(crate) async fn purge(&self, purge: Purge<'_>) -> Result<Purged> {
        self.engine.ledger.purge(&self.engine.store, purge).await
    }

    /// Returns false if the name is taken.
    pub(crate) async fn add_user(&self, user: &Owner, token: &str) -> Result<bool> {
        self.engine.ledger.add_user(user, token).await
    }

    /// Returns false if there is no such user.
    pub(crate) async fn remove_user(&self, name: &str) -> Result<bool> {
        self.engine.ledger.remove_user(name).await
    }

    pub(crate) async fn users(&self) -> Result<Vec<Owner>> {
        self.engine.ledger.users().await
    }

    pub(crate) async fn user_by_token(&self, token: &str) -> Result<Option<Owner>> {
        self.engine.ledger.user_by_token(token).await
    }
}
