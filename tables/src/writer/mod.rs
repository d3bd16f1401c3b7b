//! A kind that has no table. Its files are read into the columns that it declares, and its writer saves each row.

mod columns;
mod parser;
mod stages;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::{Map, Value};
use sqlx::PgConnection;
use waybill_api::engine::{self, Implementation};
use waybill_api::{Batch, Done, Error, Items, Kind, Outcome, Processor, Report, Result, Selected, Source};
use waybill_imports::calls::{Answer, Endpoint, SentRow};
use waybill_imports::view::{self, Cells, FileView, Outline};
use waybill_imports::{self as imports, Destination, boundary};
use waybill_messages::Message;
use waybill_sheets::ReadOptions;
use waybill_sheets::problem::{Field, Reason};
use waybill_sheets::read::Limits;
use waybill_sheets::write::blank_workbook;

use self::columns::Declared;
pub use self::columns::{DeclaredColumn, ValueType};

/// How long a call may go on once its task stops. Its rows are then sent again, or never.
const LAST_CALL_TIME: Duration = Duration::from_secs(2);
const WATCH_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct WriterImport {
    pub name: String,
    pub columns: Vec<DeclaredColumn>,
    pub reading: ReadOptions,
    pub limits: Limits,
    pub hook: Option<Arc<Endpoint>>,
    pub writer: Arc<Endpoint>,
}

impl WriterImport {
    /// Refuses columns whose rules cannot work.
    pub fn into_implementation(self) -> Result<Implementation, Message> {
        columns::check(&self.columns)?;
        Ok(Implementation::processor(self))
    }

    async fn write(&self, items: Vec<Selected<String>>, batch: &Batch) -> Result<Vec<Done>> {
        let sent = |Selected { no, key, data, .. }| SentRow { item_no: no, key, values: data };
        let rows: Vec<SentRow> = items.into_iter().take(self.writer.batch()).map(sent).collect();
        let (rows, source) = (self.writer.first_batch(&rows), batch.source());
        let stopped = async {
            while !engine::is_stopping(batch) {
                tokio::time::sleep(WATCH_EVERY).await;
            }
            tokio::time::sleep(LAST_CALL_TIME).await;
        };
        let answers = tokio::select! {
            answers = self.writer.call(source, rows) => answers.map_err(|trouble| self.writer.error(trouble))?,
            () = stopped => return Err(engine::outage(message!(task_stopped))),
        };
        answers.into_iter().zip(rows).map(|(answer, row)| self.done(answer, row, source)).collect()
    }

    fn done(&self, mut answer: Answer, row: &SentRow, source: &Source) -> Result<Done> {
        let problems = answer.problems();
        if problems.is_empty() {
            let outcome = if answer.skips() { Outcome::Filtered } else { answer.outcome.unwrap_or(Outcome::Inserted) };
            return Ok(answer
                .result_id()
                .into_iter()
                .fold(outcome.into(), |done: Done, id| done.result(&*self.name, id)));
        }
        let values: Map<String, Value> = serde_json::from_str(&row.values).unwrap_or_default();
        let cell = |column: &DeclaredColumn| {
            let value = values.get(&column.name).filter(|value| !value.is_null());
            let text = value.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            (Field { sensitive: column.rules.sensitive, ..Field::new(&column.name) }, text.unwrap_or_default())
        };
        let cells: Vec<(Field, String)> = self.columns.iter().map(cell).collect();
        let reasons: Vec<Reason> = stages::reasons(&problems, &cells).collect();
        Ok(engine::rejected(&imports::rejection(&reasons), source.language()))
    }
}

impl Processor for WriterImport {
    /// The row's values, as the writer gets them.
    type Item = String;

    fn kind(&self) -> Kind {
        let kind = Kind::new(&self.name).file(&[]).max_bytes(self.limits.file_bytes);
        let mut kind = kind.batch_size(self.writer.batch().min(100)).lanes(self.writer.concurrency() as u32);
        engine::traits_mut(&mut kind).grows_batches = true;
        view::offer(kind, self.clone())
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        boundary(Declared::resolve(self, source)).await.map(drop)
    }

    async fn precheck(&self, source: &Source, items: &mut Items<String>) -> Result<()> {
        boundary(stages::precheck(self, source, items)).await
    }

    async fn process(&self, _: &mut PgConnection, item: Selected<String>, batch: &mut Batch) -> Result<Done> {
        self.write(vec![item], batch).await?.pop().ok_or_else(|| Error::abort(message!(row_without_result)))
    }

    async fn process_batch(
        &self,
        _: &mut PgConnection,
        items: Vec<Selected<String>>,
        batch: &mut Batch,
    ) -> Result<Vec<Done>> {
        self.write(items, batch).await
    }

    async fn report(&self, source: &Source, report: &mut Report) -> Result<()> {
        boundary(async {
            let (parser, _) = imports::open(source, &Declared::resolve(self, source).await?).await?;
            imports::write_result(source, report, parser.reader.into_result_input()).await
        })
        .await
    }

    async fn blank(&self, source: &Source, path: &Path) -> Result<()> {
        let columns: Vec<_> = self.columns.iter().map(DeclaredColumn::blank).collect();
        boundary(async { Ok(blank_workbook(path, &self.name, &columns, source.language())?) }).await
    }
}

impl FileView for WriterImport {
    fn outline<'a>(&'a self, source: &'a Source) -> BoxFuture<'a, Result<Outline>> {
        boundary(async { view::outline(source, Declared::resolve(self, source).await?).await })
    }

    fn cells<'a>(&'a self, source: &'a Source, rows: Vec<i64>) -> BoxFuture<'a, Result<Cells>> {
        boundary(async { view::cells(source, Declared::resolve(self, source).await?.columns(), rows).await })
    }
}
