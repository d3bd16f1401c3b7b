//! The commands that wait for a task, stop it, or set it going again.

use std::time::Duration;

use waybill_activities::Revision;
use waybill_api::{Action, Params, TaskId};
use waybill_sheets::ACCEPT;

use super::args::Continue;
use super::follow::{Follow, follow, follow_created, summary};
use super::session::Session;
use super::{Exit, show};

/// Long enough for a live worker to end the task.
const CANCEL_TIME: Duration = Duration::from_secs(8);

/// What `timeout` exits with.
const TIMED_OUT: u8 = 124;

pub(super) async fn wait(session: &mut Session, id: TaskId, timeout: Option<Duration>) -> Exit {
    let service = session.service().await?;
    let task = service.get(id, &session.owner).await?;
    let timeout = timeout.filter(|_| !task.status.is_final()).unwrap_or(Duration::MAX);
    if let Ok(exit) = tokio::time::timeout(timeout, follow(session, &service, task, Follow::new(false))).await {
        return exit;
    }
    let task = service.get(id, &session.owner).await?;
    show::outcome(session.json, &task, &summary(session, &service, &task).await?)?;
    if let Some(code) = task.status.exit_code() {
        return Ok(code);
    }
    session.work_in_background().await?;
    show::note(format_args!("The time is up, and task {id} goes on."));
    Ok(TIMED_OUT)
}

pub(super) async fn proceed(
    session: &mut Session,
    action: Action,
    Continue { id, detach }: Continue,
    accept: Vec<String>,
) -> Exit {
    let service = session.service_with_temporal().await?;
    let (owner, how) = (&session.owner.clone(), Follow::new(detach));
    let task = match action {
        Action::Confirm => service.confirm(id, owner).await?,
        Action::Resume => service.resume(id, owner).await?,
        Action::Retry => {
            let reading = Params::from_iter((!accept.is_empty()).then(|| (ACCEPT.to_owned(), accept.into())));
            let retry = service.requests().revise(id, owner, Revision { reading, ..Revision::default() }).await?;
            return follow_created(session, &service, retry, how).await;
        }
        Action::Undo => return follow_created(session, &service, service.undo(id, owner).await?, how).await,
        _ => service.restart_accepting(id, owner, &accept).await?,
    };
    follow(session, &service, task, how).await
}

pub(super) async fn cancel(session: &mut Session, id: TaskId) -> Exit {
    let service = session.service().await?;
    let mut task = service.cancel(id, &session.owner).await?;
    if !task.status.is_final() {
        session.work_here(&service);
        if let Ok(ended) = tokio::time::timeout(CANCEL_TIME, service.wait(id, &session.owner)).await {
            task = ended?;
        }
    }
    show::outcome(session.json, &task, &summary(session, &service, &task).await?)?;
    Ok(0)
}

pub(super) async fn pause(session: &mut Session, id: TaskId) -> Exit {
    let task = session.service().await?.pause(id, &session.owner).await?;
    show::outcome(session.json, &task, &[show::headline(&task)])?;
    Ok(0)
}
