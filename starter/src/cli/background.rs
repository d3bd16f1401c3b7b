//! Starts the worker that a command leaves behind on the embedded default. It logs to `worker.log` in the home.

use std::fs::File;
use std::process::Stdio;

use anyhow::{Result, ensure};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::environment::home;

/// Returns once the worker holds the local servers, so that they keep running when this command ends.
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
