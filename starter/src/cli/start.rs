//! The commands that create a task or a job.

use std::path::Path;

use anyhow::bail;
use serde_json::{Value, json};
use waybill_activities::{KindConfig, Request, Upload};
use waybill_api::{InputMode, Options, Owner};
use waybill_imports::ImportMode;
use waybill_sheets::write::Ending;
use waybill_sheets::{ACCEPT, ReadOptions};

use super::args::{Control, Export, Import, Matching, RunJob, Start, Submit, Verdicts};
use super::files::Output;
use super::follow::{Follow, follow_created};
use super::session::Session;
use super::{Exit, create, files};
use crate::{Submission, built_in};

pub(super) async fn import(session: &mut Session, mut import: Import) -> Exit {
    let output =
        import.verdicts.errors.as_deref().map(|path| Output::new(path, Some(&import.file.location))).transpose()?;
    import.file.newest |= import.matching.mode().removes_missing();
    let local = if import.create { Some(create::table(session, &mut import).await?) } else { None };
    let input = match &local {
        Some(local) => (local.name.clone(), files::open(local.path(), false).await?.1),
        None => files::open(&import.file.location, import.file.newest).await?,
    };
    let Import { table, matching, verdicts, control, reading, correction, .. } = import;
    let submission = with_reading(table_import(&table, matching, &session.owner), reading);
    let submission = correction.corrects.into_iter().fold(submission, Submission::corrects);
    let submission = submission.options(options(&verdicts, Some(&control)));
    run(session, submission, Some(input), control.start, output, true).await
}

pub(super) async fn export(session: &mut Session, export: Export) -> Exit {
    let scope: Vec<_> = session.owner.scope.keys().collect();
    let mut submission = match &export.kind {
        None => Submission::new(built_in::EXPORT)
            .template(json!({ "export": export.table, "query": export.query, "scope": scope })),
        Some(kind) => match session.registry()?.kind(kind)? {
            KindConfig { processor, template, .. } if processor == built_in::IMPORT && !template.is_null() => {
                Submission::new(built_in::EXPORT).template(json!({ "of_import": template }))
            }
            KindConfig { processor, .. } if processor == built_in::EXPORT => Submission::new(kind),
            _ => bail!("the kind {kind} is no template of an import or an export"),
        },
    };
    let format = export.format.map_or_else(|| format_of(export.output.as_deref(), "--format"), |it| Ok(Some(it)))?;
    if let Some(format) = format {
        submission = submission.param("format", format.to_string());
    }
    if export.bom {
        submission = submission.param("bom", true);
    }
    if export.raw || export.kind.is_none() {
        submission = submission.param("raw", export.raw);
    }
    let output = export.output.map(|path| Output::new(&path, None)).transpose()?;
    run(session, submission, None, export.start, output, false).await
}

pub(super) async fn submit(session: &mut Session, submit: Submit) -> Exit {
    let Submit { kind, file, newest, param, output, verdicts, control, reading, correction } = submit;
    let submission = correction.corrects.into_iter().fold(Submission::new(&kind), Submission::corrects);
    let mut submission = with_reading(submission, reading).options(options(&verdicts, Some(&control)));
    let registry = session.registry()?;
    let config = registry.kind(&kind)?;
    if config.params.iter().any(|param| param.name == "format")
        && param.iter().all(|(name, _)| name != "format")
        && let Some(format) = format_of(output.as_deref(), "--param format=FORMAT")?
    {
        submission = submission.param("format", format.to_string());
    }
    let failed_rows = verdicts.errors.is_some();
    let output = output.or(verdicts.errors).map(|path| Output::new(&path, file.as_deref())).transpose()?;
    let input = match &file {
        Some(file) => Some(files::open(file, newest || config.mode().removes_missing()).await?),
        None => None,
    };
    run(session, with_params(submission, param), input, control.start, output, failed_rows).await
}

pub(super) async fn job(session: &mut Session, job: RunJob) -> Exit {
    let RunJob { name, file, newest, param, accepted, correction, start } = job;
    let submission = accepting(with_params(Submission::new(name), param), &accepted.accept);
    let submission = correction.corrects.into_iter().fold(submission, Submission::corrects);
    let submission = start.instance_key.into_iter().fold(submission, Submission::instance_key);
    let input = match &file {
        Some(file) => Some(files::open(file, newest).await?),
        None => None,
    };
    let service = session.service_with_temporal().await?;
    let mut draft =
        service.requests().draft_job(&submission, &session.owner, input.as_ref().map(|(name, _)| &**name)).await?;
    if let Some((_, upload)) = input {
        draft.attach(&service.requests().store_for(&draft, upload).await?);
    }
    let created = service.requests().create_job(draft).await?;
    follow_created(session, &service, created, Follow::new(start.detach)).await
}

async fn run(
    session: &mut Session,
    submission: Submission,
    input: Option<(String, Upload<'static>)>,
    start: Start,
    output: Option<Output>,
    failed_rows: bool,
) -> Exit {
    let submission = start.instance_key.into_iter().fold(submission, Submission::instance_key);
    let (name, upload) = input.map_or((String::new(), None), |(name, upload)| (name, Some(upload)));
    let assembly = session.assemble(true).await?;
    let input = if upload.is_some() { InputMode::File } else { InputMode::None };
    let request = Request { submission: &submission, owner: &session.owner, input, name: &name };
    // Before the ledger is opened, so that a refused command leaves not even that behind.
    let draft = assembly.draft(request).await?;
    let service = session.open(assembly).await?;
    session.require_temporal(&service).await?;
    if !start.detach {
        session.work_here(&service);
    }
    let created = match upload {
        Some(upload) => service.requests().create_from(draft, upload).await?,
        None => service.requests().create(draft).await?,
    };
    follow_created(session, &service, created, Follow { detach: start.detach, output, failed_rows }).await
}

/// An import by the template that the flags make. The owner's scope names its scope columns.
pub(super) fn table_import(table: &str, matching: Matching, owner: &Owner) -> Submission {
    Submission::new(built_in::IMPORT).template(table_template(table, matching, owner))
}

pub(super) fn table_template(table: &str, matching: Matching, owner: &Owner) -> Value {
    let mut template =
        json!({ "table": table, "mode": ImportMode::default(), "scope": owner.scope.keys().collect::<Vec<_>>() });
    for (key, value) in json!(matching).as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        template[key] = value.clone();
    }
    template
}

pub(super) fn with_reading(submission: Submission, reading: ReadOptions) -> Submission {
    with_params(submission, reading.params())
}

pub(super) fn options(verdicts: &Verdicts, control: Option<&Control>) -> Options {
    let mut options = Options::default();
    (options.max_errors, options.language) = (verdicts.max_errors, verdicts.language);
    if let Some(control) = control {
        (options.confirm, options.undoable, options.rate) = (control.confirm, control.undoable, control.rate);
        (options.atomic, options.no_undo) = (control.atomic, control.no_undo);
    }
    options
}

fn with_params(submission: Submission, params: impl IntoIterator<Item = (String, impl Into<Value>)>) -> Submission {
    params.into_iter().fold(submission, |submission, (name, value)| submission.param(name, value))
}

/// A job that passes these codes on to its steps.
pub(super) fn accepting(job: Submission, codes: &[String]) -> Submission {
    if codes.is_empty() { job } else { job.param(ACCEPT, codes.join(",")) }
}

/// The format that an export's name asks for. Standard output has no name. `flag` names a format outright.
fn format_of(output: Option<&Path>, flag: &str) -> anyhow::Result<Option<Ending>> {
    let Some(output) = output.filter(|output| !files::is_standard(output)) else { return Ok(None) };
    match Ending::of_name(&output.to_string_lossy()) {
        None => bail!(
            "{} names no format: end it in .xlsx or .parquet, or in .csv, .tsv, .json or .jsonl with or without .gz, or give {flag}",
            output.display()
        ),
        format => Ok(format),
    }
}
