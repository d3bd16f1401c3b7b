//! `check` and `blank`, which need no task, no ledger and no Temporal.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use waybill_activities::{Checked, DryRun, Request};
use waybill_api::{InputMode, Options};

use super::args::{Blank, Check, Matching, Target};
use super::files::{LocalFile, Output};
use super::session::Session;
use super::show::{self, count};
use super::start::{options, table_import, with_reading};
use super::{Exit, files};
use crate::Submission;

pub(super) async fn check(session: &mut Session, check: Check) -> Exit {
    let Check { file, target, matching, verdicts, reading } = check;
    let output = verdicts.errors.as_deref().map(|path| Output::new(path, Some(&file.location))).transpose()?;
    let is_sync = match &target.kind {
        Some(kind) => session.registry()?.kind(kind)?.mode().removes_missing(),
        None => matching.mode().removes_missing(),
    };
    let submission = with_reading(submission(session, target, matching)?, reading).options(options(&verdicts, None));
    let (name, upload) = files::open(&file.location, file.newest || is_sync).await?;
    let assembly = session.assemble(false).await?;
    let request = Request { submission: &submission, owner: &session.owner, input: InputMode::File, name: &name };
    let draft = assembly.draft(request).await?;
    let dry_run = DryRun::new(&assembly.registry, &assembly.pools.business, &draft)?;
    let file = LocalFile::keep(&file.location, name, upload, draft.max_bytes).await?;

    let (checked, report) = dry_run.check(file.path(), output.as_ref().map(Output::wants_csv)).await?;
    checked.warnings.iter().for_each(|warning| show::note(format_args!("warning: {warning}")));
    match (&output, report) {
        (Some(output), Some(report)) => output.save(report).await?,
        (Some(output), None) if checked.total.is_some() => output.discard().await?,
        _ => {}
    }
    match output.is_some_and(|output| output.is_stdout()) {
        true => {}
        false if session.json => show::json(&checked)?,
        false => show::text(&summary(&checked))?,
    }
    show::error(checked.error_message.as_deref(), checked.error_data.as_ref());
    Ok(checked.status.exit_code().unwrap_or(1))
}

pub(super) async fn blank(session: &mut Session, blank: Blank) -> Exit {
    let Blank { target, output, language } = blank;

    let stem = target.table.as_ref().or(target.kind.as_ref()).map(|name| name.replace(['/', '"'], ""));
    let default = PathBuf::from(format!("{}.xlsx", stem.unwrap_or_default()));
    ensure!(output.is_some() || !default.exists(), "{} exists; name the file with --output", default.display());
    let output = Output::new(&output.unwrap_or(default), None)?;
    let mut options = Options::default();
    options.language = language;
    let submission = submission(session, target, Matching::default())?.options(options);
    let assembly = session.assemble(false).await?;
    output
        .save(DryRun::blank(&assembly.registry, &assembly.pools.business, &submission, &session.owner).await?)
        .await?;
    Ok(0)
}

fn submission(session: &Session, target: Target, matching: Matching) -> Result<Submission> {
    match (target.table, target.kind) {
        (Some(table), _) => Ok(table_import(&table, matching, &session.owner)),
        (_, Some(kind)) if matching == Matching::default() => Ok(Submission::new(kind)),
        _ => bail!("--mode, --key and their like go with --table; a kind has its own in waybill.toml"),
    }
}

fn summary(checked: &Checked) -> Vec<String> {
    let Some(total) = checked.total else { return vec![format!("{} cannot be imported", checked.source_name)] };
    let prediction = show::prediction(
        [checked.inserted, checked.updated, checked.unchanged, checked.failed],
        [checked.deleted, checked.filtered, checked.created],
    );
    let mut lines = vec![format!("{}: {} rows; {prediction}", checked.source_name, count(total))];
    lines.extend(show::children(&checked.children));
    lines.extend(show::removals(&checked.missing_keys, None));
    lines.extend(show::failure_groups(&checked.failure_groups));
    lines.extend(show::failures(&checked.failures, checked.failed));
    lines
}
