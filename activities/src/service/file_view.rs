//! A task's file as its owner sees it: how it is read, and the cells of its failed rows.

use async_recursion::async_recursion as boxed;
use futures::TryStreamExt;
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;
use waybill_api::{Detail, DetailStatus, InputMode, Owner, Params, Problem, Source, TaskId, engine};
use waybill_imports::detail_of_row;
use waybill_imports::view::{self, Cells, Column, FileView, Header, Outline, TOO_LARGE};
use waybill_ledger::{DetailFilter, DetailPage, Record, clip};
use waybill_messages::Message;
use waybill_sheets::{ACCEPT, ReadOptions, add_accepted, without_accepted};

use super::Service;
use super::download::PARSERS;
use crate::error::{ErrorKind, Result, ServiceError};
use crate::failure::refused;
use crate::request::params;

/// How a task's file is read.
#[derive(Debug, Serialize, ToSchema)]
pub struct FileColumns {
    #[serde(flatten)]
    pub outline: Outline,
    /// The names of the reading options that a retry can change. There are none once a row of the file is written.
    pub options: Vec<String>,
    /// The mapping that the owner last accepted for this kind and these headers.
    pub accepted: Option<Mapping>,
}

/// The mapping of an earlier task.
#[derive(Debug, Serialize, ToSchema)]
pub struct Mapping {
    /// That task.
    #[schema(value_type = i64)]
    pub task_id: TaskId,
    /// The column for each header, as the option `headers` takes it.
    #[schema(value_type = Object)]
    pub headers: Value,
}

/// One page of a task's failed rows.
#[derive(Debug, Serialize, ToSchema)]
pub struct RowPage {
    /// The file's columns that are imported, and those in which a row of this page has a value under no header.
    pub headers: Vec<Header>,
    /// The columns that they fill.
    pub columns: Vec<Column>,
    /// The rows on this page.
    pub rows: Vec<FailedRow>,
    /// How many rows have failed, on all pages.
    pub total: u64,
    /// This page's number, from 1.
    pub page: u64,
    /// Rows a page.
    pub page_size: u32,
    /// Whether a retry of this task takes edits now.
    pub editable: bool,
}

/// A row that has failed.
#[derive(Debug, Serialize, ToSchema)]
pub struct FailedRow {
    /// Its number.
    pub item_no: i64,
    /// Its name in its receipt.
    pub item_name: String,
    /// Its cells by header, with the edits so far. There are none for a stored row that a sync could not remove.
    #[schema(value_type = Option<std::collections::BTreeMap<String, String>>)]
    pub cells: Option<Map<String, Value>>,
    /// Why it failed.
    pub message: Option<String>,
    /// Why it failed, for programs.
    pub problems: Vec<RowProblem>,
}

/// A problem of a row, with its cells.
#[derive(Debug, Serialize, ToSchema)]
pub struct RowProblem {
    #[serde(flatten)]
    pub problem: Problem,
    /// The headers of the cells at fault.
    pub headers: Vec<String>,
}

impl Service {
    /// With `reading`, how the file would be read if these options were changed.
    #[boxed]
    pub async fn columns<'a>(&'a self, id: TaskId, owner: &'a Owner, reading: &'a Params) -> Result<FileColumns> {
        let mut task = self.owned(id, owner).await?;
        let view = self.view_of(&task)?;
        let is_open = task.permit_edits().is_ok() && self.engine.ledger.is_untouched(&task).await?;
        if self.reread(&mut task, reading).await? {
            // Its edits are those of other cells.
            task.task.link = None;
        }
        let (source, _turn) = (self.source(&task).await?, PARSERS.acquire().await);
        let outline = view.outline(&source).await.map_err(unreadable)?;
        let accepted = match &outline.header_set {
            Some(header_set) => self.engine.ledger.accepted_mapping(&task, header_set).await?,
            None => None,
        };
        Ok(FileColumns {
            outline,
            options: if is_open { ReadOptions::names() } else { Vec::new() },
            accepted: accepted.map(|(task_id, headers)| Mapping { task_id, headers }),
        })
    }

    #[boxed]
    pub async fn failed_rows(&self, id: TaskId, owner: &Owner, page: u64, page_size: u32) -> Result<RowPage> {
        let task = self.owned(id, owner).await?;
        let offset = page.saturating_sub(1).saturating_mul(page_size.into());
        let found = self.failures(&task, offset, page_size).await?;
        let mut numbers: Vec<i64> = found.details.iter().map(|detail| detail.item_no).collect();
        numbers.sort_unstable();
        let Cells { headers, columns, mut rows } = self.cells(&task, numbers).await?;
        let has_stray = |place: usize| rows.values().any(|cells| cells.get(place).is_some_and(|cell| !cell.is_empty()));
        let is_shown = |(place, header): &(usize, Header)| {
            header.column.is_some() || (header.text.is_empty() && has_stray(*place))
        };
        let shown: Vec<(usize, Header)> = headers.into_iter().enumerate().filter(is_shown).collect();
        let row = |detail: Detail| failed_row(rows.remove(&detail.item_no), detail, &shown);
        Ok(RowPage {
            rows: found.details.into_iter().map(row).collect(),
            headers: shown.into_iter().map(|(_, header)| header).collect(),
            editable: task.permit_edits().is_ok(),
            total: found.total,
            columns,
            page,
            page_size,
        })
    }

    /// A page with a detail for each row that has failed, also where an item has several.
    async fn failures(&self, task: &Record, offset: u64, limit: u32) -> Result<DetailPage> {
        let ledger = &self.engine.ledger;
        if !ledger.has_records(task.id).await? {
            let filter = DetailFilter { status: Some(DetailStatus::Failed), ..DetailFilter::default() };
            return Ok(ledger.details(task.id, filter, offset, limit).await?);
        }
        let (mut page, mut records) = (DetailPage { details: Vec::new(), total: 0 }, ledger.verdicts(task, false));
        while let Some(record) = records.try_next().await? {
            let rows = record.row_numbers().skip(offset.saturating_sub(page.total) as usize);
            let language = task.options.language.unwrap_or_default();
            let rows = rows.take(limit as usize - page.details.len()).map(|row| detail_of_row(&record, row, language));
            page.details.extend(rows.collect::<Vec<_>>());
            page.total += record.row_numbers().count() as u64;
        }
        Ok(page)
    }

    pub(super) async fn cells(&self, task: &Record, rows: Vec<i64>) -> Result<Cells> {
        let view = self.view_of(task)?;
        let (source, _turn) = (self.source(task).await?, PARSERS.acquire().await);
        view.cells(&source, rows).await.map_err(unreadable)
    }

    /// Lays reading options over the task's parameters, where null takes one away. Returns whether they move its cells.
    pub(super) async fn reread(&self, task: &mut Record, reading: &Params) -> Result<bool> {
        if reading.is_empty() {
            return Ok(false);
        }
        self.view_of(task)?;
        let names = ReadOptions::names();
        if let Some(name) = reading.keys().find(|name| !names.contains(name)) {
            let message = message!(unknown_reading_option, name = clip(name, 64), names = names.join(", "));
            return Err(ServiceError::invalid(message));
        }
        let (config, mut given) = (self.engine.registry.kind(&task.kind)?, task.params.clone());
        given.extend(without_accepted(reading));
        match reading.get(ACCEPT) {
            Some(serde_json::Value::Null) => drop(given.remove(ACCEPT)),
            Some(codes) => add_accepted(&mut given, codes),
            None => {}
        }
        let params = params::resolve(&config.params, config.open_params, &given)?;
        let moves_cells = ReadOptions::PLACING.iter().any(|name| params.get(*name) != task.params.get(*name));
        (task.task.params, task.plan) = (params, None);
        let code = self.engine.registry.implementation(&task.processor)?;
        code.validate(&self.source(task).await?).await.map_err(refused)?;
        Ok(moves_cells)
    }

    async fn source(&self, task: &Record) -> Result<Source> {
        self.engine.source(task).await.map_err(|error| unreadable(error.into()))
    }

    pub(super) fn view_of(&self, task: &Record) -> Result<&dyn FileView> {
        let missing = |why: Message| ServiceError::new(ErrorKind::NotFound, message!(no_cells, task_id = task.id, why));
        if task.input_mode != InputMode::File || task.is_job {
            return Err(missing(message!(reads_no_file)));
        } else if task.input_deleted_at.is_some() {
            return Err(missing(message!(file_expired)));
        }
        view::of(&self.engine.registry.implementation(&task.processor)?.kind)
            .ok_or_else(|| missing(message!(reads_no_table)))
    }
}

fn failed_row(cells: Option<Vec<String>>, detail: Detail, shown: &[(usize, Header)]) -> FailedRow {
    let text = |place: usize| cells.as_ref().and_then(|cells| cells.get(place)).map_or("", String::as_str);
    let problem = |problem: Problem| {
        let is_at_fault = |(place, header): &&(usize, Header)| match &problem.field {
            Some(field) => header.fields.contains(field),
            None => problem.code == "no_header" && header.column.is_none() && !text(*place).is_empty(),
        };
        let headers = shown.iter().filter(is_at_fault).map(|(_, header)| header.header.clone()).collect();
        RowProblem { problem, headers }
    };
    let by_header = || shown.iter().map(|(place, header)| (header.header.clone(), text(*place).into())).collect();
    FailedRow {
        item_no: detail.item_no,
        item_name: detail.item_name,
        cells: cells.is_some().then(by_header),
        message: detail.message,
        problems: detail.problems.into_iter().map(problem).collect(),
    }
}

fn unreadable(error: waybill_api::Error) -> ServiceError {
    let is_too_large = engine::data(&error).is_some_and(|data| data == TOO_LARGE);
    ServiceError::from_processor(error, if is_too_large { ErrorKind::TooLarge } else { ErrorKind::WrongState })
}
