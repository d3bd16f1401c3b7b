//! `load`: a folder of files, or a workbook of sheets, as one job in the order of the foreign keys.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use waybill_activities::{LoadStep, Location};
use waybill_sheets::ReadOptions;
use waybill_sheets::read::{EXTENSIONS, Input, Limits};
use waybill_tables::load_order::{Turn, load_order, names_a_table};

use super::args::Load;
use super::files::{LocalFile, Output};
use super::follow::{Follow, follow_created};
use super::session::Session;
use super::start::{accepting, options, table_template, with_reading};
use super::{Exit, files, show};
use crate::Submission;
use crate::built_in::{IMPORT, LOAD};

/// A file or a sheet.
struct Part {
    name: String,
    /// What its table is called.
    stem: String,
    location: Location,
    file_name: String,
    sheet: Option<String>,
}

pub(super) async fn run(session: &mut Session, Load { path, matching, verdicts, control, reading }: Load) -> Exit {
    let output = verdicts.errors.as_deref().map(|errors| Output::new(errors, Some(&path))).transpose()?;
    let is_stdout = output.as_ref().is_some_and(Output::is_stdout);
    ensure!(!is_stdout, "--errors writes a file for each table, so it needs a name and not standard output");
    let assembly = session.assemble(true).await?;
    let limits = assembly.config.limits;
    let location = files::locate(&path)?;
    let is_file = stem(&location.name()).is_some() || path.is_file() || location.is_web();
    let is_workbook = (is_file && !path.is_dir()) || files::is_standard(&path);
    let workbook = if is_workbook { Some(LocalFile::open(&path, false, limits.file_bytes).await?) } else { None };
    let parts = match &workbook {
        Some(workbook) => sheets(workbook, reading.clone(), limits).await?,
        None => files_in(&location, &assembly.pools.business).await?,
    };
    ensure!(!parts.is_empty(), "{location} holds nothing to load");

    let stems: Vec<String> = parts.iter().map(|part| part.stem.clone()).collect();
    let names: Vec<String> = parts.iter().map(|part| part.name.clone()).collect();
    let order = load_order(&mut *assembly.pools.business.acquire().await?, &stems, &names).await;
    let mut order = order.map_err(|error| anyhow!("{error}"))?;
    if matching.mode().deletes_found() {
        order.reverse();
    }
    // A parent's new rows come before its children's, and its removals after theirs.
    let comes_twice =
        |turn: &Turn| turn.has_children && matching.mode().removes_missing() && matching.missing.is_none();
    let mut order: Vec<(Turn, bool)> = order.iter().map(|turn| (turn.clone(), comes_twice(turn))).collect();
    let removals: Vec<_> =
        order.iter().rev().filter(|(_, is_first)| *is_first).map(|(turn, _)| (turn.clone(), false)).collect();
    order.extend(removals);
    let step = |(Turn { place, table, .. }, is_first): &(Turn, bool)| {
        let Part { name, file_name, sheet, .. } = &parts[*place];
        let (mut name, mut matching) = (name.clone(), matching.clone());
        if *is_first {
            (matching.mode, matching.max_missing, matching.present) =
                (Some(matching.mode().keeping_missing()), None, None);
            name += " (upsert)";
        }
        let mut reading = reading.clone();
        reading.sheet = sheet.clone().or(reading.sheet);
        let mut template = table_template(table, matching, &session.owner);
        if sheet.is_some() {
            template["quiet"] = ["other_sheets"].into();
        }
        let submission = with_reading(Submission::new(IMPORT).template(template), reading);
        let submission = submission.options(options(&verdicts, Some(&control)));
        LoadStep { name, file_name: file_name.clone(), submission }
    };
    let steps: Vec<LoadStep> = order.iter().map(step).collect();

    let service = session.open(assembly).await?;
    session.require_temporal(&service).await?;
    let job = control
        .start
        .instance_key
        .into_iter()
        .fold(accepting(Submission::new(LOAD), &reading.accept), Submission::instance_key);
    let mut draft = service.requests().draft_load(&job, &location.name(), &steps, &session.owner).await?;
    let (site, mut stored) = (parts[0].location.connect(&[]).await?, BTreeMap::new());
    for (step, (turn, _)) in steps.iter().zip(&order) {
        let Part { location, file_name, .. } = &parts[turn.place];
        if !stored.contains_key(file_name) {
            stored.insert(file_name, service.requests().store_for(&draft, site.read(location).await?).await?);
        }
        draft.attach_to(step, &stored[file_name]);
    }
    let created = service.requests().create_job(draft).await?;
    follow_created(session, &service, created, Follow { detach: control.start.detach, output, failed_rows: true }).await
}

async fn files_in(folder: &Location, db: &waybill_api::PgPool) -> Result<Vec<Part>> {
    let mut names: Vec<String> =
        folder.connect(&[]).await?.list(folder).await?.into_iter().map(|file| file.name).collect();
    // Hidden files, and those by which a spreadsheet marks an open workbook.
    names.retain(|name| !name.starts_with(['.', '~']));
    names.sort();
    let mut parts = Vec::new();
    for name in names {
        // Any other file is read too if it is named after a table, as its first bytes tell its format.
        let bare = name.rsplit_once('.').map_or(&*name, |(bare, _)| bare);
        let is_data = stem(&name).is_some()
            || names_a_table(&mut *db.acquire().await?, bare).await.map_err(|error| anyhow!("{error}"))?;
        match is_data.then(|| stem(&name).unwrap_or(bare).to_owned()) {
            Some(stem) => {
                let location = folder.join(&name);
                parts.push(Part { stem, location, file_name: name.clone(), name, sheet: None });
            }
            None => show::note(format_args!("warning: {name} names no format and no table, and is passed over")),
        }
    }
    Ok(parts)
}

async fn sheets(workbook: &LocalFile, options: ReadOptions, limits: Limits) -> Result<Vec<Part>> {
    let (path, name) = (workbook.path().to_owned(), workbook.name.clone());
    let input = Input::new(path, name, options, limits);
    let names = tokio::task::spawn_blocking(move || input.sheet_names()).await??;
    let names =
        names.ok_or_else(|| anyhow!("{} is neither a folder nor a workbook: use `waybill import`", workbook.name))?;
    let location = Location::of(workbook.path(), Path::new(""))?;
    let part = |sheet: String| Part {
        name: sheet.clone(),
        stem: sheet.trim().to_owned(),
        location: location.clone(),
        file_name: workbook.name.clone(),
        sheet: Some(sheet),
    };
    Ok(names.into_iter().map(part).collect())
}

/// A name without its endings, such as `.csv.gz`. `None` if it has none of a format that is read.
fn stem(name: &str) -> Option<&str> {
    let (rest, _) = name.rsplit_once('.').filter(|(_, ending)| EXTENSIONS.contains(&&*ending.to_lowercase()))?;
    Some(stem(rest).unwrap_or(rest))
}
