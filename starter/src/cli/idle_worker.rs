//! `waybill worker --until-idle`: the worker that a command leaves behind.

use std::fs::{File, TryLockError};
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::session::Session;
use super::{Exit, show, stop_signal};
use crate::environment::home;

const IDLE_AFTER: Duration = Duration::from_secs(1);

pub(super) async fn run(session: &mut Session) -> Exit {
    // Out of the terminal's reach. This fails only in a process that already leads its group.
    let _ = nix::unistd::setsid();
    let service = session.service_with_temporal().await?;
    show::line("ready")?;

    // One worker of a program runs for a ledger, and at most one more waits: that one sees whatever the first missed.
    let name = hex::encode(&Sha256::digest(service.worker_key())[..8]);
    let folder = home()?.join("locks");
    std::fs::create_dir_all(&folder)?;
    let (next, running) = (File::create(folder.join(format!("{name}.next")))?, File::create(folder.join(name))?);
    match next.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(0),
        locked => locked?,
    }
    let _running = tokio::task::spawn_blocking(move || running.lock().map(|()| running)).await??;
    drop(next);

    let idle = async {
        loop {
            tokio::time::sleep(IDLE_AFTER).await;
            if matches!(service.has_work().await, Ok(false)) {
                // Lets the last workflow close.
                break tokio::time::sleep(IDLE_AFTER / 2).await;
            }
        }
    };
    let stop = stop_signal()?;
    let done = async {
        tokio::select! {
            () = idle => {}
            () = stop => {}
        }
    };
    service.work_until(done, false).await?;
    Ok(0)
}
