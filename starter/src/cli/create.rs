//! `schema` and `import --create`: a table for a file that has none yet.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::json;
use waybill_sheets::ReadOptions;
use waybill_sheets::infer::{Column, Inferred, infer, snake_case};
use waybill_sheets::read::{Input, Limits};
use waybill_tables::create::NewTable;

use super::args::{Import, Schema};
use super::files::LocalFile;
use super::session::Session;
use super::{Exit, show};

pub(super) async fn schema(session: &mut Session, Schema { file, table, key, reading }: Schema) -> Exit {
    let limits = session.settings.read_config()?.limits;
    let file = LocalFile::open(&file.location, file.newest, limits.file_bytes).await?;
    let inferred = columns(&file, reading, limits).await?;
    let table = table.unwrap_or_else(|| table_name(&file.name));
    let new = NewTable::new(&table, &inferred, &key).map_err(|mistake| anyhow!(mistake.english()))?;
    if session.json {
        let column = |column: &Column| json!({ "name": column.name, "type": column.column_type.sql() });
        show::json(&json!({
            "table": table,
            "columns": inferred.columns.iter().map(column).collect::<Vec<_>>(),
            "suggested_key": new.suggested_key,
            "params": inferred.options.params(),
            "sql": new.sql(),
        }))?;
        return Ok(0);
    }
    new.sql().lines().try_for_each(show::line)?;
    if let Some(statement) = new.key_sql() {
        show::line("-- This column has a value of its own in every row, and so could be the key:")?;
        show::line(format_args!("-- {statement}"))?;
    }
    for (header, column) in &inferred.options.headers {
        show::line(format_args!("-- The import needs --header {}", show::shell_quoted(&format!("{header}={column}"))))?;
    }
    Ok(0)
}

/// Creates the import's table, and gives the import the options that find its columns.
pub(super) async fn table(session: &mut Session, import: &mut Import) -> Result<LocalFile> {
    ensure!(session.owner.scope.is_empty(), "--create makes no columns for a scope: create the table yourself");
    let assembly = session.assemble(false).await?;
    let file = LocalFile::open(&import.file.location, import.file.newest, assembly.config.limits.file_bytes).await?;
    let inferred = columns(&file, import.reading.clone(), assembly.config.limits).await?;
    let Import { table, matching, control, .. } = &*import;
    let new = NewTable::new(table, &inferred, &matching.key).map_err(|mistake| anyhow!(mistake.english()))?;
    if matching.key.is_empty() && (control.undoable || matching.mode().finds_rows()) {
        let example = new.suggested_key.map(|column| format!(", such as --key {column}")).unwrap_or_default();
        bail!("this import needs a key to find rows by: name the new table's with --key{example}");
    }
    let is_created = new.create(&mut *assembly.pools.business.acquire().await?).await;
    let is_created = is_created.map_err(|error| match error.as_database_error() {
        Some(refusal) => anyhow!("cannot create {table}: {}", refusal.message()),
        None => error.into(),
    });
    ensure!(
        is_created?,
        "{table} exists already, and --create never alters a table: leave it out to load into that one"
    );
    new.sql().lines().for_each(show::note);
    new.key_sql()
        .iter()
        .for_each(|statement| show::note(format_args!("It has no key. The file suggests: {statement}")));
    import.reading = inferred.options;
    Ok(file)
}

async fn columns(file: &LocalFile, options: ReadOptions, limits: Limits) -> Result<Inferred> {
    let (path, name) = (file.path().to_owned(), file.name.clone());
    let input = Input::new(path, name, options, limits);
    let inferred = tokio::task::spawn_blocking(move || infer(input)).await??;
    inferred.warnings.iter().for_each(|warning| show::note(format_args!("warning: {}", warning.sentence().english())));
    Ok(inferred)
}

fn table_name(file: &str) -> String {
    let stem = Path::new(file).file_prefix().unwrap_or_default().to_string_lossy();
    Some(snake_case(&stem)).filter(|name| !name.is_empty()).unwrap_or_else(|| "imported".into())
}
