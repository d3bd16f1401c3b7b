//! A worker may start before its servers do.

use std::time::Duration;

use temporalio_client::errors::ClientConnectError;
use temporalio_client::tonic::{Code, Status};

use crate::error::{ErrorKind, Result, ServiceError};

const TRY_EVERY: Duration = Duration::from_secs(1);
const TRIES_A_LOG_LINE: u64 = 15;

/// Repeats a step for as long as a server that it needs is not available, and says so in the log.
pub async fn when_available<T, F: Future<Output = Result<T>>>(mut step: impl FnMut() -> F) -> Result<T> {
    let mut tries = 0u64;
    loop {
        match step().await {
            Err(error) if may_pass(&error) => {
                if tries.is_multiple_of(TRIES_A_LOG_LINE) {
                    tracing::warn!(cause = std::error::Error::source(&error), "waiting, because {error}");
                }
            }
            done => return done,
        }
        tries += 1;
        tokio::time::sleep(TRY_EVERY).await;
    }
}

fn may_pass(error: &ServiceError) -> bool {
    let mut causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    let is_refusal = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref() {
        Some(ClientConnectError::SystemInfoCallError(status)) => refuses(status),
        Some(
            ClientConnectError::InvalidUri(_)
            | ClientConnectError::InvalidHeaders(_)
            | ClientConnectError::InvalidConfig(_),
        ) => true,
        _ => cause.downcast_ref().is_some_and(refuses),
    };
    error.kind() == ErrorKind::Unavailable && !error.is_lasting() && !causes.any(is_refusal)
}

/// Temporal has answered, and no wait will change a wrong key or namespace.
fn refuses(status: &Status) -> bool {
    matches!(status.code(), Code::Unauthenticated | Code::PermissionDenied | Code::NotFound | Code::InvalidArgument)
}
