//! The harness as a client of the engine and the database. Like any other, it waits outages out.

use std::time::Duration;

use futures::TryStreamExt;
use sqlx::AssertSqlSafe;
use waybill::{ErrorKind, Owner, ResultFile, ServiceError};
use waybill_tests::within;

use super::Harness;
use super::check::Evidence;
use super::sheet::Sheet;

const AGAIN_AFTER: Duration = Duration::from_millis(200);

/// Asks the database until it answers.
pub async fn ask<T>(mut question: impl AsyncFnMut() -> sqlx::Result<T>) -> T {
    let is_outage = |error: &sqlx::Error| match error {
        sqlx::Error::Database(error) => error.code().is_some_and(|code| code.starts_with("57P")),
        error => matches!(error, sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut),
    };
    within("the database", async {
        loop {
            match Box::pin(question()).await {
                Err(error) if is_outage(&error) => tokio::time::sleep(AGAIN_AFTER).await,
                answer => return answer.unwrap(),
            }
        }
    })
    .await
}

/// Calls the service until it answers. A refusal is `Err`, with whether an earlier call may have gone through.
pub async fn call<T>(mut verb: impl AsyncFnMut() -> Result<T, ServiceError>) -> Result<T, (ServiceError, bool)> {
    within("the service", async {
        let mut is_repeat = false;
        loop {
            match Box::pin(verb()).await {
                Err(error) if error.kind() == ErrorKind::Unavailable => tokio::time::sleep(AGAIN_AFTER).await,
                Err(error) if error.kind() == ErrorKind::WrongState => return Err((error, is_repeat)),
                answer => return Ok(answer.unwrap()),
            }
            is_repeat = true;
        }
    })
    .await
}

/// Calls a verb that must be accepted.
pub async fn order<T>(verb: impl AsyncFnMut() -> Result<T, ServiceError>) {
    if let Err((refusal, false)) = call(verb).await {
        panic!("{refusal}");
    }
}

impl Harness {
    /// Runs statements that can be repeated.
    pub(super) async fn sql(&self, sql: &str) {
        ask(async || sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.rig.db).await).await;
    }

    pub(super) async fn exists(&self, from: &str) -> bool {
        let sql = format!("SELECT EXISTS (SELECT FROM {from})");
        ask(async || sqlx::query_scalar(AssertSqlSafe(&*sql)).persistent(false).fetch_one(&self.rig.db).await).await
    }

    pub(super) async fn evidence(&self, sheet: Sheet) -> Evidence {
        let mut evidence = ask(async || Evidence::gather(&self.rig.db, sheet).await).await;
        if let Some(id) = evidence.exporter() {
            let owner = Owner::new(sheet.owner());
            let file = call(async || self.service.download(id, &owner, ResultFile::default()).await).await.unwrap();
            let parts: Vec<_> = file.bytes.try_collect().await.unwrap();
            evidence.export = Some(String::from_utf8_lossy(&parts.concat()).into());
        }
        evidence
    }

    /// Asserts that the checker finds nothing.
    pub(super) async fn check(&self, sheet: Sheet, is_over: bool) {
        let evidence = self.evidence(sheet).await;
        let tasks = evidence.tasks().iter().map(|task| format!("\n{task:?}")).collect::<Vec<_>>().concat();
        assert_eq!(evidence.complaints(sheet, is_over), [""; 0], "{sheet:?}{tasks}");
    }
}
