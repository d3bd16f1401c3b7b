//! The command line.

mod args;
mod check;
mod configure;
mod create;
mod demo;
mod doctor;
mod feeds;
mod files;
mod follow;
mod idle_worker;
mod inspect;
mod load;
mod operate;
mod progress;
mod session;
mod show;
mod site;
mod start;
mod steer;
mod users;

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tracing_subscriber::EnvFilter;
use waybill_api::{Action, Owner};

use self::args::{Cli, Command, Global, JobCommand};
use self::session::Session;
use crate::Waybill;
use crate::settings::variable;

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
    start_logging(&cli.command);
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

/// Each command is boxed, since one future of them all is slow to optimize.
fn dispatch<'a>(session: &'a mut Session, command: Command, global: &'a Global) -> LocalBoxFuture<'a, Exit> {
    match command {
        Command::Demo => demo::run(session).boxed_local(),
        Command::Import(import) => start::import(session, import).boxed_local(),
        Command::Load(load) => load::run(session, load).boxed_local(),
        Command::Export(export) => start::export(session, export).boxed_local(),
        Command::Submit(submit) => start::submit(session, submit).boxed_local(),
        Command::Job(JobCommand::Run(job)) => start::job(session, job).boxed_local(),
        Command::Check(check) => check::check(session, check).boxed_local(),
        Command::Schema(schema) => create::schema(session, schema).boxed_local(),
        Command::Blank(blank) => check::blank(session, blank).boxed_local(),
        Command::List(list) => inspect::list(session, list, None).boxed_local(),
        Command::Job(JobCommand::List(list)) => inspect::list(session, list, Some(true)).boxed_local(),
        Command::Status(task) | Command::Job(JobCommand::Status(task)) => inspect::status(session, task).boxed_local(),
        Command::History(row) => inspect::history(session, global.owner.as_deref(), row).boxed_local(),
        Command::Details(details) => inspect::details(session, details).boxed_local(),
        Command::Download(download) => inspect::download(session, download).boxed_local(),
        Command::Wait { id, timeout } => steer::wait(session, id, timeout).boxed_local(),
        Command::Cancel { id } | Command::Job(JobCommand::Cancel { id }) => steer::cancel(session, id).boxed_local(),
        Command::Pause { id } => steer::pause(session, id).boxed_local(),
        Command::Confirm(task) => steer::proceed(session, Action::Confirm, task, Vec::new()).boxed_local(),
        Command::Resume(task) => steer::proceed(session, Action::Resume, task, Vec::new()).boxed_local(),
        Command::Restart(again) | Command::Job(JobCommand::Restart(again)) => {
            steer::proceed(session, Action::Restart, again.task, again.accepted.accept).boxed_local()
        }
        Command::Retry(again) => {
            steer::proceed(session, Action::Retry, again.task, again.accepted.accept).boxed_local()
        }
        Command::Undo(task) => steer::proceed(session, Action::Undo, task, Vec::new()).boxed_local(),
        Command::Feed(command) => feeds::run(session, command).boxed_local(),
        Command::Dev(listen) => operate::dev(session, listen).boxed_local(),
        Command::Serve(listen) => operate::serve(session, listen).boxed_local(),
        Command::User(command) => users::run(session, command).boxed_local(),
        Command::Migrate => operate::migrate(session).boxed_local(),
        Command::Worker(worker) if worker.until_idle => idle_worker::run(session).boxed_local(),
        Command::Worker(worker) => operate::worker(session, worker).boxed_local(),
        Command::Init(init) => configure::init(session, init).boxed_local(),
        Command::Config(command) => configure::config(session, command).boxed_local(),
        Command::Doctor => doctor::run(session).boxed_local(),
        Command::Purge { older_than, dry_run } => {
            operate::purge(session, global.owner.as_deref(), older_than, dry_run).boxed_local()
        }
        Command::Completions { .. } => async { Ok(0) }.boxed_local(),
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

/// Logs go to stderr. `WAYBILL_LOG` filters them, and `WAYBILL_LOG_FORMAT=json` makes each line an object.
fn start_logging(command: &Command) {
    let is_service = matches!(command, Command::Worker(_) | Command::Dev(_) | Command::Serve(_));
    // Temporal's SDK warns of much that the engine expects, such as an activity that outlives its workflow.
    let default =
        if is_service { "info,sqlx=error,temporalio=error" } else { "warn,sqlx=off,temporalio=off,waybill::alert=off" };
    let filter = EnvFilter::new(variable("WAYBILL_LOG").as_deref().unwrap_or(default));
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false);
    // A subscriber that the host program has set stays.
    let _ = if variable("WAYBILL_LOG_FORMAT").as_deref() == Some("json") {
        logs.json().flatten_event(true).with_span_list(false).try_init()
    } else {
        logs.with_target(false).with_ansi(std::io::stderr().is_terminal()).try_init()
    };
}
