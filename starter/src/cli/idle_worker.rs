//! `waybill worker --until-idle`: the worker that a command leaves behind.

use std::fs::{File, TryLockError};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::session::Session;
use super::{Exit, show, stop_signal};
use crate::settings::home;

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
            if matches!(service.engine.ledger.has_work(&service.registry().processors()).await, Ok(false)) {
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

/// Returns once the worker holds the local servers, so that they keep running when this command ends.
/// It logs to `worker.log` in the home.
pub(super) async fn spawn() -> Result<()> {
    let log = home()?.join("worker.log");
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    command.args(["worker", "--until-idle"]).stdin(Stdio::null()).stdout(Stdio::piped());
    let mut worker = command.stderr(File::options().create(true).append(true).open(&log)?).spawn()?;
    let mut ready = String::new();
    if let Some(stdout) = worker.stdout.take() {
        BufReader::new(stdout).read_line(&mut ready).await?;
    }
    ensure!(!ready.is_empty(), "{} says why", log.display());
    Ok(())
}
