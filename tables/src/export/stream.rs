//! Runs an export.

use futures::TryStreamExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use sqlx::{Connection, Executor, PgConnection};
use waybill_api::{Result, Run, Source};
use waybill_imports::{Background, boundary};
use waybill_sheets::write::Destination;

use super::file::ExportFile;
use super::statement::{BEGIN, Statement};
use super::template::Request;
use super::{ExportTemplate, FileFormat, statement};
use crate::query_errors::on_a_row;

const PARCEL_BYTES: usize = 256 << 10;

/// Ends a query that is still sorting or waiting when its client leaves. A server on Windows cannot.
const END_WITH_CLIENT: &str = "SELECT set_config('client_connection_check_interval', '1s', true)
                               WHERE version() !~* 'windows|visual c|mingw'";

/// The `result` of an export's task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exported {
    /// The rows in the file.
    pub rows: u64,
    /// The file's format.
    pub format: FileFormat,
}

pub(super) fn check(template: ExportTemplate, source: &Source) -> BoxFuture<'_, Result<()>> {
    boundary(prepare(template, source))
}

pub(super) fn export(template: ExportTemplate, run: &mut Run) -> BoxFuture<'_, Result<Exported>> {
    boundary(stream(template, run))
}

async fn prepare(template: ExportTemplate, source: &Source) -> Result<()> {
    let request = Request::new(template, source)?;
    let mut tx = source.db().begin_with(BEGIN).await?;
    Statement::prepare(&mut tx, &request).await?;
    Ok(tx.rollback().await?)
}

async fn stream(template: ExportTemplate, run: &mut Run) -> Result<Exported> {
    let source = run.source().clone();
    let request = Request::new(template, &source)?;
    // Outside the pool: a cancel then closes it in mid-`COPY`, and a long export keeps no other work waiting.
    let mut db = source.db().acquire().await?.detach();
    db.execute(BEGIN).await?;
    lift_timeouts(&mut db).await?;
    db.execute(END_WITH_CLIENT).await?;
    let Statement { copy, columns, name } = Statement::prepare(&mut db, &request).await?;

    let template = request.template;
    let (format, scoped) = (template.format, !template.scope().is_empty());
    let stem = name.replace(|c: char| c.is_control() || "/\\".contains(c), "_");
    let path = run.create_file(format!("{stem}.{format}"));
    let to = Destination::create(&path)?;
    let writer = Background::<Vec<u8>, ()>::start(move |mut feed| {
        let mut file = ExportFile::create(to, &name, &columns, &template, feed.cancellation.clone())?;
        while let Some(records) = feed.take()? {
            file.write(str::from_utf8(&records)?)?;
        }
        Ok(file.finish()?)
    });

    let failed = |error| on_a_row(error, scoped);
    let mut records = db.copy_out_raw(&copy).await.map_err(failed)?;
    let (mut rows, mut parcel) = (0, Vec::new());
    // PostgreSQL sends each record as one message.
    while let Some(record) = records.try_next().await.map_err(failed)? {
        rows += 1;
        parcel.extend_from_slice(&record);
        if parcel.len() >= PARCEL_BYTES {
            run.progress(rows, None);
            if !writer.send(std::mem::replace(&mut parcel, Vec::with_capacity(2 * PARCEL_BYTES))).await {
                return Err(writer.failure().await);
            }
        }
    }
    drop(records);
    statement::refuse_if_read(&mut db).await?;
    db.execute("COMMIT").await?;
    db.close().await?;
    writer.send(parcel).await;
    writer.finish().await?;
    run.progress(rows, Some(rows));
    Ok(Exported { rows, format: format.format })
}

/// A wait for a lock stays as short as the role's timeouts made it, and then ends with an error that is waited out.
/// `transaction_timeout` exists from PostgreSQL 17 on.
const LIFT: &str = "
    SELECT set_config('lock_timeout', min(setting::bigint)::text, true) FROM pg_settings
    WHERE name IN ('lock_timeout', 'statement_timeout', 'transaction_timeout') AND setting <> '0' HAVING count(*) > 0;
    SELECT set_config(name, '0', true) FROM pg_settings
    WHERE name IN ('statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')";

/// It holds until the connection's transaction ends.
pub async fn lift_timeouts(db: &mut PgConnection) -> sqlx::Result<()> {
    db.execute(LIFT).await.map(drop)
}
