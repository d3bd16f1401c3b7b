//! The command line: a thin door to [`TaskService`](crate::TaskService).

mod args;
mod background;
mod check;
mod demo;
mod demo_kinds;
mod doctor;
mod files;
mod follow;
mod inspect;
mod logging;
mod operate;
mod progress;
mod serve;
mod session;
mod show;
mod start;
mod steer;
mod users;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use waybill_api::{Action, Owner};

use self::args::{Cli, Command, Global, JobCommand};
use self::session::Session;
use crate::Waybill;
use crate::environment::variable;

/// A command's exit code.
type Exit = Result<u8>;

impl Waybill {
    /// Runs the `waybill` command line with these kinds. Call it first in a plain `fn main`: it makes its own runtime,
    /// and the program may be started again to look after the local servers.
    pub fn main(self) -> ExitCode {
        main(self)
    }
}

fn main(app: Waybill) -> ExitCode {
    waybill_dev_server::supervise_if_asked();
    let cli = Cli::parse();
    logging::start(&cli.command);
    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(run(app, cli));
        // A reader that is still busy on a blocking thread must not hold the exit up.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            show::note(format_args!("error: {}", show::causes(&*error)));
            ExitCode::FAILURE
        }
    }
}

async fn run(app: Waybill, Cli { command, global }: Cli) -> Exit {
    if let Command::Completions { shell } = command {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "waybill", &mut script);
        show::print(&script)?;
        return Ok(0);
    }
    let mut session = Session::new(app, owner(&global), global.json);
    let outcome = dispatch(&mut session, command, &global).await;
    session.close().await;
    outcome
}

async fn dispatch(session: &mut Session, command: Command, global: &Global) -> Exit {
    match command {
        Command::Demo => demo::run(session).await,
        Command::Import(import) => start::import(session, import).await,
        Command::Export(export) => start::export(session, export).await,
        Command::Submit(submit) => start::submit(session, submit).await,
        Command::Job(JobCommand::Run { name, param, start }) => start::job(session, &name, param, start).await,
        Command::Check(check) => check::check(session, check).await,
        Command::Template(blank) => check::blank(session, blank).await,
        Command::List(list) => inspect::list(session, list, None).await,
        Command::Job(JobCommand::List(list)) => inspect::list(session, list, Some(true)).await,
        Command::Status { id } | Command::Job(JobCommand::Status { id }) => inspect::status(session, id).await,
        Command::Details(details) => inspect::details(session, details).await,
        Command::Download(download) => inspect::download(session, download).await,
        Command::Wait { id } => steer::wait(session, id).await,
        Command::Cancel { id } | Command::Job(JobCommand::Cancel { id }) => steer::cancel(session, id).await,
        Command::Pause { id } => steer::pause(session, id).await,
        Command::Confirm(task) => steer::go_on(session, Action::Confirm, task).await,
        Command::Resume(task) => steer::go_on(session, Action::Resume, task).await,
        Command::Restart(task) | Command::Job(JobCommand::Restart(task)) => {
            steer::go_on(session, Action::Restart, task).await
        }
        Command::Retry(task) => steer::go_on(session, Action::Retry, task).await,
        Command::Undo(task) => steer::go_on(session, Action::Undo, task).await,
        Command::Dev(listen) => operate::dev(session, listen).await,
        Command::Serve(listen) => serve::serve(session, listen).await,
        Command::User(command) => users::run(session, command).await,
        Command::Migrate => operate::migrate(session).await,
        Command::Worker(worker) if worker.until_idle => background::work_until_idle(session).await,
        Command::Worker(worker) => operate::worker(session, worker).await,
        Command::Doctor => doctor::run(session).await,
        Command::Purge { older_than, dry_run } => {
            operate::purge(session, global.owner.as_deref(), older_than, dry_run).await
        }
        Command::Completions { .. } => Ok(0),
    }
}

fn owner(global: &Global) -> Owner {
    let uid = nix::unistd::getuid();
    let os_user = || nix::unistd::User::from_uid(uid).ok().flatten().map(|user| user.name).or_else(|| variable("USER"));
    let mut owner = Owner::new(global.owner.clone().or_else(os_user).unwrap_or_else(|| uid.to_string()));
    owner.scope = global.scope.iter().cloned().collect();
    owner
}

/// Resolves on Ctrl-C or SIGTERM. From this call on, neither ends the process by itself.
fn stop_signal() -> std::io::Result<impl Future<Output = ()> + Send + use<>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
