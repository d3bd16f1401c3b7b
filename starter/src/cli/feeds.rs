//! `waybill feed`: running a feed once, seeing how it stands, and passing a file over.

use std::convert::Infallible;
use std::time::Duration;

use clap::Subcommand;
use serde_json::json;
use waybill_activities::{Feed, FeedStatus, Obstacle};
use waybill_ledger::{FeedFile, FileOutcome};

use super::progress::Progress;
use super::session::Session;
use super::{Exit, show};
use crate::TaskService;

const LATE: u8 = 3;
const STUCK: u8 = 4;

#[derive(Subcommand)]
pub enum FeedCommand {
    /// Load the files that are there, and end
    #[command(after_help = "The exit code is 3 if a file is late, and 4 if the feed is stuck.")]
    Run {
        /// The feed
        name: String,
    },
    /// Say what came, what waits and what is late
    Status {
        /// The feed [default: a line for each]
        name: Option<String>,
    },
    /// Pass over a file that has failed, is held or waits
    #[command(after_help = "Example:\n  waybill feed skip bank pay-0131.csv")]
    Skip {
        /// The feed
        name: String,
        /// The file's name
        file: String,
    },
}

pub(super) async fn run(session: &mut Session, command: FeedCommand) -> Exit {
    match command {
        FeedCommand::Run { name } => look(session, &name).await,
        FeedCommand::Status { name } => status(session, name.as_deref()).await,
        FeedCommand::Skip { name, file } => {
            let service = session.service().await?;
            let feed = service.registry().feed(&name)?;
            service.engine.skip_file(feed, &file).await?;
            service.engine.prompt_look(feed).await;
            match session.json {
                true => show::json(&service.engine.feed_status(feed).await?)?,
                false => show::text(&[format!("Skipped {file}. The feed goes on at its next look.")])?,
            }
            Ok(0)
        }
    }
}

async fn look(session: &mut Session, name: &str) -> Exit {
    session.registry()?.feed(name)?;
    let service = session.service_with_temporal().await?;
    let feed = service.registry().feed(name)?;
    session.work_here(&service);
    let progress = Progress::new(session.is_embedded);
    let look = tokio::select! {
        look = service.engine.look_at(feed) => look?,
        never = explain_waits(&service, feed, progress) => match never {},
        failure = session.worker_failure() => return Err(failure),
    };
    service.announce().await;
    let status = service.engine.feed_status(feed).await?;
    let mut lines = show::table(look.files.iter().filter(|file| file.outcome != FileOutcome::Held).map(file_row));
    lines.push(headline(&status));
    match session.json {
        true => show::json(&json!({ "files": look.files, "feed": status }))?,
        false => show::text(&[lines, advice(&status)].concat())?,
    }
    match look.trouble {
        _ if !status.obstacles.is_empty() => Ok(STUCK),
        Some((_, outage)) => Err(outage.into()),
        None => Ok(if status.late_since.is_some() { LATE } else { 0 }),
    }
}

/// Says why the task of the file at hand waits, if it does.
async fn explain_waits(service: &TaskService, feed: &Feed, mut progress: Progress) -> Infallible {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        // The look itself reports an error.
        let file = service.engine.ledger.taken_file(&feed.name).await.ok().flatten();
        if let Some(id) = file.and_then(|file| file.task_id)
            && let Ok(task) = service.get(id, &feed.owner).await
        {
            progress.say_why_it_waits(&task);
        }
    }
}

async fn status(session: &mut Session, name: Option<&str>) -> Exit {
    let service = session.ledger().await?;
    let Some(name) = name else {
        let mut all = Vec::new();
        for feed in service.registry().feeds() {
            all.push(service.engine.feed_status(feed).await?);
        }
        match session.json {
            true => show::json(&all)?,
            false if all.is_empty() => show::note("There are no feeds. Add a section [feeds.NAME] to waybill.toml."),
            false => show::text(
                &all.iter().flat_map(|feed| [vec![headline(feed)], advice(feed)].concat()).collect::<Vec<_>>(),
            )?,
        }
        return Ok(0);
    };
    let status = service.engine.feed_status(service.registry().feed(name)?).await?;
    if session.json {
        return Ok(show::json(&status).map(|()| 0)?);
    }
    let mut lines = [vec![headline(&status)], advice(&status)].concat();
    lines.extend(status.looked_at.map(|at| format!("Last look: {}", show::time(at))));
    lines.extend(status.outage.iter().map(|outage| format!("For now: {outage}")));
    let rows = status.files.iter().rev().map(|file| [vec![show::time(file.came_at)], file_row(file)].concat());
    let waiting = status.waiting.iter().map(|name| vec![String::new(), name.clone(), "waiting".into()]);
    let header = ["CAME", "FILE", "OUTCOME", "TASK"].map(str::to_owned).to_vec();
    lines.extend(show::table([header].into_iter().chain(rows).chain(waiting)));
    show::text(&lines)?;
    Ok(0)
}

fn file_row(file: &FeedFile) -> Vec<String> {
    let task = file.task_id.map(|id| format!("task {id}")).unwrap_or_default();
    vec![file.name.clone(), json!(file.outcome).as_str().unwrap_or_default().to_owned(), task]
}

fn headline(feed: &FeedStatus) -> String {
    let states = [
        (!feed.obstacles.is_empty()).then(|| "stuck".to_owned()),
        feed.late_since.map(|due| format!("late, as no file has come for {}", show::time(due))),
        feed.outage.as_ref().map(|_| "out of reach".to_owned()),
        feed.files
            .iter()
            .any(|it| it.outcome == FileOutcome::Taken && feed.obstacles.is_empty())
            .then(|| "loading".to_owned()),
        (feed.waiting_count > 0).then(|| format!("{} waiting", show::count(feed.waiting_count))),
    ];
    let quiet = if feed.looked_at.is_some() { "up to date" } else { "not looked at yet" };
    let states = states.into_iter().flatten().collect::<Vec<_>>().join("; ");
    format!("Feed {}: {}", feed.name, if states.is_empty() { quiet } else { &states })
}

fn advice(feed: &FeedStatus) -> Vec<String> {
    let lines = |Obstacle { code, file, task_id, message, .. }: &Obstacle| {
        let Some(file) = file else { return vec![format!("  {message}")] };
        let (skip, owner) = (format!("`waybill feed skip {} {}`", feed.name, shell_word(file)), &feed.owner);
        let ways = match (&**code, task_id) {
            ("failed", Some(id)) => {
                format!("See `waybill status {id} --owner {owner}`. Fix or replace the file, or run {skip}.")
            }
            (_, Some(id)) => format!("See `waybill status {id} --owner {owner}`."),
            ("trouble" | "failed", None) => format!("To go on without it, run {skip}."),
            _ => format!("Import by hand what you need of it, and run {skip}."),
        };
        vec![format!("  {file}: {message}"), format!("  {ways}")]
    };
    feed.obstacles.iter().flat_map(lines).collect()
}

/// A partner has chosen the name, and the operator may paste it into a shell.
fn shell_word(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let word = if is_plain { name.to_owned() } else { show::shell_quoted(name) };
    if name.starts_with('-') { format!("-- {word}") } else { word }
}
