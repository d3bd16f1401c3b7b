//! The process that owns the servers of a home for as long as there is a lease.

use std::io::{self, ErrorKind};
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use nix::fcntl::OFlag;
use nix::unistd;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::home::{Endpoint, Home, Server, State};
use crate::{Context, Error, Postgres, Result, Temporal, files};

/// How often the supervisor looks for a new request or a dead server.
const WATCH: Duration = Duration::from_millis(50);

pub(crate) fn run() -> Result<()> {
    unistd::setsid().doing("leave", "the terminal's session")?;
    close_inherited_descriptors();
    let home = Home(env::args_os().nth(1).ok_or(ErrorKind::InvalidInput).doing("supervise", "without a home")?.into());
    // On a thread of its own, since `main` may already be inside a runtime.
    let supervising = thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.doing("start", "a runtime")?.block_on(supervise(&home))
    });
    supervising.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

async fn supervise(home: &Home) -> Result<()> {
    // This path outlives an upgrade that replaces the binary.
    let program = if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() };
    let program = program.doing("find", "this program")?;
    let mut terminate = signal(SignalKind::terminate()).doing("handle", "SIGTERM")?;
    // A shell starts background jobs with these two ignored. With a handler, the servers do not inherit that.
    let mut interrupt = signal(SignalKind::interrupt()).doing("handle", "SIGINT")?;
    let mut quit = signal(SignalKind::quit()).doing("handle", "SIGQUIT")?;
    let no_leases = lock_out_leases(home)?;

    let (mut postgres, mut temporal) = (None, None);
    let outcome = tokio::select! {
        outcome = tend(home, Server::Postgres, &program, &mut postgres) => outcome,
        outcome = tend(home, Server::Temporal, &program, &mut temporal) => outcome,
        Ok(outcome) = no_leases => outcome.doing("lock", home.leases().display()),
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        _ = quit.recv() => Ok(()),
    };
    let cleared = home.clear_states();
    tokio::join!(stop(postgres), stop(temporal));
    outcome.and(cleared)
}

/// Answers once the last lease is gone. No new one can then be taken until this process has ended.
fn lock_out_leases(home: &Home) -> Result<oneshot::Receiver<io::Result<()>>> {
    let leases = files::open(&home.leases())?;
    let (report, locked) = oneshot::channel();
    thread::spawn(move || {
        let _ = report.send(leases.lock());
        std::mem::forget(leases);
    });
    Ok(locked)
}

enum Running {
    Postgres(Postgres),
    Temporal(Temporal),
}

/// Starts `server` whenever it is wanted, and again if it dies. Returns only if the state cannot be written.
async fn tend(home: &Home, server: Server, program: &Path, slot: &mut Option<Running>) -> Result<()> {
    loop {
        let Some(State::Wanted(binaries)) = home.state(server) else {
            tokio::time::sleep(WATCH).await;
            continue;
        };
        match start(server, program, binaries.clone().into(), home.folder(server)).await {
            Ok((running, endpoint)) => {
                let running = slot.insert(running);
                home.set_state(server, &State::Ready(endpoint))?;
                while is_running(running) {
                    tokio::time::sleep(WATCH).await;
                }
                home.set_state(server, &State::Wanted(binaries))?;
                eprintln!("{} ended by itself and is started again", server.name());
            }
            Err(Error::Start { reason, .. }) => home.set_state(server, &State::Failed(reason))?,
            Err(error) => home.set_state(server, &State::Failed(error.to_string()))?,
        }
    }
}

async fn start(server: Server, program: &Path, binaries: PathBuf, folder: PathBuf) -> Result<(Running, Endpoint)> {
    match server {
        Server::Postgres => {
            let mut postgres = Postgres::with_binaries(program, binaries, folder).await?;
            postgres.start().await?;
            let endpoint = Endpoint { address: postgres.url(), ui: None };
            Ok((Running::Postgres(postgres), endpoint))
        }
        Server::Temporal => {
            let mut temporal = Temporal::with_binary(program, binaries, folder).await?;
            temporal.start().await?;
            let endpoint = Endpoint { address: temporal.address(), ui: Some(temporal.ui()) };
            Ok((Running::Temporal(temporal), endpoint))
        }
    }
}

fn is_running(running: &mut Running) -> bool {
    match running {
        Running::Postgres(postgres) => postgres.is_running(),
        Running::Temporal(temporal) => temporal.is_running(),
    }
}

async fn stop(running: Option<Running>) {
    match running {
        Some(Running::Postgres(mut postgres)) => postgres.stop().await,
        Some(Running::Temporal(mut temporal)) => temporal.stop().await,
        None => {}
    }
}

/// Lets go of pipes that the first command got from its shell (`3>&1`), whose readers would wait for the servers' end.
/// What this process opened itself is marked close-on-exec, and what it inherited cannot be.
fn close_inherited_descriptors() {
    for entry in fs::read_dir("/proc/self/fdinfo").into_iter().flatten().flatten() {
        let info = fs::read_to_string(entry.path()).unwrap_or_default();
        let flags = info.lines().find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        if let (Ok(descriptor @ 3..), Some(flags)) = (entry.file_name().to_string_lossy().parse::<RawFd>(), flags)
            && !OFlag::from_bits_retain(flags).contains(OFlag::O_CLOEXEC)
        {
            let _ = unistd::close(descriptor);
        }
    }
}
