//! Waiting for a task, asking for its confirmation, and reporting how it ended.

use std::io::IsTerminal;
use std::pin::pin;

use anyhow::Result;
use waybill_api::{DetailStatus, Hold, Status, Task, TaskId};

use super::files::Output;
use super::progress::Progress;
use super::session::Session;
use super::{Exit, show, stop_signal};
use crate::built_in::LOAD;
use crate::{Created, DetailQuery, ResultFile, TaskService};

/// What shells report for a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

pub(super) struct Follow {
    pub detach: bool,
    /// Where the task's file goes.
    pub output: Option<Output>,
    /// Whether that is for its failed rows alone, and not for an output of its own.
    pub failed_rows: bool,
}

impl Follow {
    /// With no file.
    pub fn new(detach: bool) -> Self {
        Self { detach, output: None, failed_rows: false }
    }
}

pub(super) async fn follow_created(
    session: &mut Session,
    service: &TaskService,
    created: Created,
    how: Follow,
) -> Exit {
    let Created { task, existing, .. } = created;
    if task.created_by != session.owner.id {
        let state = if existing { "nothing new was started" } else { "it was restarted" };
        show::note(format_args!("{} of {} has these parameters, so {state}.", show::title(&task), task.created_by));
        session.owner.id.clone_from(&task.created_by);
    } else if existing {
        show::note(format_args!("{} has this instance key already, so nothing new was started.", show::title(&task)));
    }
    follow(session, service, task, how).await
}

pub(super) async fn follow(session: &mut Session, service: &TaskService, task: Task, how: Follow) -> Exit {
    let id = task.id;
    if how.detach {
        session.work_in_background().await?;
        show::outcome(session.json, &task, &[show::headline(&task)])?;
        show::messages(&task);
        let save =
            how.output.map(|output| format!(", then `waybill download {id} --output {}`", output.path().display()));
        show::note(format_args!("Follow it with `waybill wait {id}`{}.", save.unwrap_or_default()));
        return Ok(0);
    }
    let Some(task) = wait(session, service, task).await? else {
        session.work_in_background().await?;
        show::note(format_args!(
            "\nTask {id} goes on. Follow it with `waybill wait {id}`, or stop it with `waybill cancel {id}`."
        ));
        return Ok(INTERRUPTED);
    };
    let (is_output, has_failed_rows) = (task.has_output && !how.failed_rows, has_failed_rows(&task));
    let saved = match &how.output {
        Some(output) if is_output || has_failed_rows => {
            let which =
                ResultFile { all_items: false, failed_items: !is_output, csv: !is_output && output.wants_csv() };
            Some(async { output.save(service.download(id, &session.owner, which).await?).await }.await)
        }
        Some(output) if how.failed_rows && task.total.is_some() && !task.is_job => {
            output.discard().await.err().map(Err)
        }
        _ => None,
    };
    if let Some(output) = how.output.as_ref().filter(|_| task.is_job) {
        save_failures_of_steps(session, service, &task, output).await?;
    }
    if !how.output.is_some_and(|output| output.is_stdout()) {
        // A reader that has closed the pipe still gets the task's exit code.
        let _ = show::outcome(session.json, &task, &summary(session, service, &task).await?);
    }
    show::messages(&task);
    show::advice(&task, saved.is_some());
    saved.transpose()?;
    Ok(task.status.exit_code().unwrap_or(0))
}

/// A job's failures are its steps'.
fn has_failed_rows(task: &Task) -> bool {
    task.failed > 0 && task.total.is_some() && !task.is_job
}

/// Each step's go to a file that has the step's name before the output's.
async fn save_failures_of_steps(session: &Session, service: &TaskService, job: &Task, output: &Output) -> Result<()> {
    for step in service.steps(job.id, &session.owner).await?.iter().filter(|step| step.total.is_some()) {
        let name = output.path().file_name().unwrap_or_default().to_string_lossy();
        let name = format!("{}-{name}", step.step.as_deref().unwrap_or_default().replace('/', "_"));
        let output = Output::new(&output.path().with_file_name(name), None)?;
        let which = ResultFile { all_items: false, failed_items: true, csv: output.wants_csv() };
        match has_failed_rows(step) {
            true => output.save(service.download(step.id, &session.owner, which).await?).await?,
            false => output.discard().await?,
        }
    }
    Ok(())
}

/// Waits for the end, or for a confirmation that nobody here can give. Returns `None` on Ctrl-C.
pub(super) async fn wait(session: &mut Session, service: &TaskService, mut task: Task) -> Result<Option<Task>> {
    if task.status.is_final() {
        return Ok(Some(task));
    }
    session.work_here(service);
    let (owner, mut stop) = (session.owner.clone(), pin!(stop_signal()?));
    let is_embedded = session.is_embedded;
    let waiting = async {
        let mut progress = Progress::new(is_embedded);
        loop {
            let can_ask = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
            let (id, asks_for_steps) = (task.id, task.is_job && (can_ask || task.kind == LOAD));
            let step = tokio::select! {
                watched = service.watch(id, &owner, |task| progress.show(task)) => {
                    task = watched?;
                    None
                }
                step = held_step(service, id, &owner), if asks_for_steps => Some(step),
            };
            match task.hold {
                _ if let Some(step) = step => {
                    progress.clear();
                    show::note(show::headline(&step));
                    if !can_ask {
                        show::preview(&step).iter().for_each(show::note);
                        show::advice(&step, false);
                        return Ok(service.get(id, &owner).await?);
                    }
                    ask(service, &step, &owner).await?;
                }
                Some(Hold::Confirmation) if can_ask => {
                    progress.clear();
                    ask(service, &task, &owner).await?;
                }
                Some(Hold::Paused) => {
                    progress.show(&task);
                    tokio::time::sleep(std::time::Duration::from_millis(250)).await;
                }
                _ => break,
            }
        }
        progress.clear();
        if is_embedded {
            service.engine.temporal.let_workflow_close(&task).await;
        }
        Ok(task)
    };
    tokio::select! {
        task = waiting => task.map(Some),
        () = &mut stop => Ok(None),
        error = session.worker_failure() => Err(error),
    }
}

/// Resolves once a step of the job waits for confirmation.
async fn held_step(service: &TaskService, job: TaskId, owner: &waybill_api::Owner) -> Task {
    loop {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        // The watch of the job itself reports an error.
        let mut steps = service.steps(job, owner).await.unwrap_or_default();
        if let Some(step) = steps.pop_if(|step| step.hold == Some(Hold::Confirmation)) {
            return step;
        }
    }
}

async fn ask(service: &TaskService, task: &Task, owner: &waybill_api::Owner) -> Result<()> {
    show::preview(task).iter().for_each(show::note);
    show::prompt("Go on? [y/N] ");
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await?.transpose()?;
    let is_yes = answer.is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()));
    if is_yes {
        service.confirm(task.id, owner).await?
    } else {
        service.cancel(task.id, owner).await?
    };
    Ok(())
}

/// The counts, and a job's steps or a task's first failed items.
pub(super) async fn summary(session: &Session, service: &TaskService, task: &Task) -> Result<Vec<String>> {
    let mut lines = vec![show::headline(task)];
    if session.json {
        return Ok(lines);
    }
    if task.is_job {
        lines.extend(show::steps(&service.steps(task.id, &session.owner).await?));
    } else if task.hold == Some(Hold::Confirmation) {
        lines.extend(show::preview(task));
    } else if task.status != Status::Queued {
        lines.extend(show::counts(task).into_iter().chain(show::earlier(task)));
    }
    if task.failed > 0 && !task.is_job {
        let first = DetailQuery::default().status(DetailStatus::Failed).page(1, show::FAILURES_SHOWN as u32);
        lines.extend(show::failure_groups(&task.failure_groups));
        lines.extend(show::failures(&service.details(task.id, &session.owner, first).await?.details, task.failed));
    }
    Ok(lines)
}
