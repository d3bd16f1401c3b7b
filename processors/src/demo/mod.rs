//! Two small processors that show the whole path of a task. Both write to the table `demo_batch_item`.

mod zip;

use std::path::Path;

use serde::{Deserialize, Serialize};
use waybill_api::{
    Batch, Done, Items, Kind, PgConnection, PgPool, Processor, Reader, Report, Result, Selected, Source,
};
use waybill_imports::rejection;
use waybill_sheets::problem::{Fault, Field, Reason};

pub use self::zip::{DemoEntry, DemoZip};
use crate::parts::FileReader;

const CREATE: &str = "
    SELECT pg_advisory_xact_lock(hashtext('demo_batch_item'));
    CREATE TABLE IF NOT EXISTS demo_batch_item (
        job_id     bigint NOT NULL,
        item_no    bigint NOT NULL,
        item_name  text NOT NULL,
        item_value text NOT NULL,
        PRIMARY KEY (job_id, item_no)
    )";

async fn create_if_missing(db: &PgPool) -> Result<()> {
    // `IF NOT EXISTS` needs the right to create, even where the table is there.
    let exists: bool = sqlx::query_scalar("SELECT to_regclass('demo_batch_item') IS NOT NULL").fetch_one(db).await?;
    if !exists {
        sqlx::raw_sql(CREATE).execute(db).await?;
    }
    Ok(())
}

async fn insert(tx: &mut PgConnection, source: &Source, no: i64, name: &str, value: &str) -> Result<Done> {
    let task = source.task_id();
    let insert =
        sqlx::query("INSERT INTO demo_batch_item (job_id, item_no, item_name, item_value) VALUES ($1, $2, $3, $4)");
    insert.bind(task).bind(no).bind(name).bind(value).execute(tx).await?;
    Ok(Done::inserted().result("demo_batch_item", format!("{task}:{no}")))
}

const MAX_CHARS: usize = 255;

/// Reads a spreadsheet's columns `name` and `value`, each of 1 to 255 characters, into `demo_batch_item`.
#[derive(Clone, Copy, Debug, Default)]
pub struct DemoExcel;

/// An item of [`DemoExcel`].
#[derive(Debug, Serialize, Deserialize)]
pub struct DemoRow {
    name: String,
    value: String,
}

impl Processor for DemoExcel {
    type Item = DemoRow;

    fn kind(&self) -> Kind {
        reader().declare(Kind::new("demo_excel").title("Demo: names and values").batch_size(100).allow(&["*"]))
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        reader().validate(source).await?;
        create_if_missing(source.db()).await
    }

    async fn precheck(&self, source: &Source, items: &mut Items<DemoRow>) -> Result<()> {
        reader().check(check_lengths).read(source, items).await
    }

    async fn process(&self, tx: &mut PgConnection, item: Selected<DemoRow>, batch: &mut Batch) -> Result<Done> {
        insert(tx, batch.source(), item.no, &item.data.name, &item.data.value).await
    }

    async fn report(&self, source: &Source, report: &mut Report) -> Result<()> {
        reader().report(source, report).await
    }

    async fn blank(&self, source: &Source, path: &Path) -> Result<()> {
        reader().blank(source, path).await
    }
}

fn reader() -> FileReader<DemoRow> {
    // Each task's rows are its own, under its id.
    FileReader::new().accept("same_file")
}

fn check_lengths(row: &DemoRow) -> Result<()> {
    let too_long = |(field, text): (&str, &String)| {
        let length = text.chars().count();
        (length > MAX_CHARS).then(|| Reason::cell(&Field::new(field), text, Fault::TooLong { max: MAX_CHARS, length }))
    };
    let problems: Vec<_> = [("name", &row.name), ("value", &row.value)].into_iter().filter_map(too_long).collect();
    if problems.is_empty() { Ok(()) } else { Err(rejection(&problems)) }
}
