//! The rig of the end-to-end tests: real servers, a database for each test, and the real command line.
//!
//! `WAYBILL_LOG=debug` shows the logs of the workers that tests run in their own process.

mod application;
mod gate;
mod process;
mod rig;
mod script;
mod servers;

use std::time::Duration;

pub use self::application::{Application, answer, verified};
pub use self::gate::Gate;
pub use self::process::{Output, Process};
pub use self::rig::{Rig, Worker};
pub use self::script::{Echo, Script, scripted};
pub use self::servers::{cheapen_login, program, tools};

/// No wait in a test is endless. It is long, because a busy machine must not fail a test.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// Fails the test unless the future resolves in time.
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

/// Waits until the condition holds.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    within(what, async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}
