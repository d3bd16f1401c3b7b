//! A worker's life: getting ready, polling beside its chores, and leaving.

use std::sync::Arc;
use std::time::Duration;

use async_recursion::async_recursion as boxed;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::pollers::when_available;
use super::{Worker, pollers, reconciler, schedules, webhook};
use crate::engine::Engine;
use crate::error::{ErrorKind, Result};

const PULSE: Duration = Duration::from_secs(5);

impl Worker {
    /// Waits for its servers and works until `shutdown`. The batches in flight then commit, within five seconds.
    ///
    /// Without `keeps_schedules` it leaves Temporal's Schedules and their firings alone, and applies retention once.
    #[boxed]
    pub async fn run(self: Arc<Self>, shutdown: CancellationToken, keeps_schedules: bool) -> Result<()> {
        let (engine, id) = (&*self.engine, Uuid::new_v4());
        match shutdown.run_until_cancelled(when_available(|| get_ready(engine, id, keeps_schedules))).await {
            Some(ready) => ready?,
            None => return Ok(()),
        }
        let stop = shutdown.child_token();
        let _stop_on_drop = stop.clone().drop_guard();
        let chores = async {
            let upkeep = async {
                if keeps_schedules {
                    schedules::keep(engine).await;
                } else if let Err(error) = self.apply_retention().await {
                    tracing::warn!("retention failed: {error}");
                }
            };
            let endless =
                async { futures::join!(reconciler::run(engine), webhook::run(engine), self.prove_alive(), upkeep) };
            let outcome = tokio::select! {
                outdated = pulse(engine, id) => outdated,
                _ = endless => Ok(()),
                () = stop.cancelled() => Ok(()),
            };
            stop.cancel();
            outcome
        };
        let polling = async {
            let outcome = pollers::run(self.clone(), stop.clone(), keeps_schedules).await;
            stop.cancel();
            outcome
        };
        let (chores, polling) = futures::join!(chores, polling);
        // Its mark runs out by itself.
        let leave =
            futures::future::join(engine.ledger.worker_gone(id), engine.ledger.clear_worker(self.identity.id(), true));
        let _ = tokio::time::timeout(Duration::from_millis(500), leave).await;
        chores.and(polling)
    }
}

async fn get_ready(engine: &Engine, id: Uuid, keeps_schedules: bool) -> Result<()> {
    engine.temporal.probe().await?;
    if keeps_schedules {
        schedules::sync(engine).await?;
    }
    engine.ledger.announce_kinds(&engine.registry.announced(), engine.policy.task_limit).await?;
    // Asking takes one more connection, which is easiest to get now.
    engine.pools.default_settings(&mut *engine.ledger.db().await?).await?;
    say_alive(engine, id).await
}

/// Returns only if the ledger has been migrated past this build.
async fn pulse(engine: &Engine, id: Uuid) -> Result<()> {
    loop {
        tokio::time::sleep(PULSE).await;
        engine.file_cache.drop_unused();
        match say_alive(engine, id).await {
            Err(error) if error.kind() == ErrorKind::Setup => return Err(error),
            Err(error) => tracing::warn!("{error}"),
            Ok(()) => {}
        }
    }
}

async fn say_alive(engine: &Engine, id: Uuid) -> Result<()> {
    engine.ledger.check().await?;
    Ok(engine.ledger.worker_alive(id, &engine.registry.processors(), engine.policy.webhook.is_some()).await?)
}
