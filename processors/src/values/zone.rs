//! The time zone of times that name none.

use sqlx::PgConnection;
use waybill_api::{Error, Result};

/// The zone that `psql` would get on this database. The driver puts its own sessions in UTC, so `SHOW` cannot tell.
///
/// Only a superuser may read the server's files. For other roles `log_timezone` stands in, which `initdb` sets to the
/// same zone.
async fn database_time_zone(db: &mut PgConnection) -> sqlx::Result<String> {
    let (set, reads_files, log_zone): (Option<String>, bool, String) = sqlx::query_as(
        "SELECT (SELECT substr(entry, strpos(entry, '=') + 1)
                 FROM pg_db_role_setting, unnest(setconfig) entry
                 WHERE entry ILIKE 'timezone=%'
                   AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
                   AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user))
                 ORDER BY setrole DESC, setdatabase DESC LIMIT 1),
                has_function_privilege('pg_show_all_file_settings()', 'execute'),
                current_setting('log_timezone')",
    )
    .persistent(false)
    .fetch_one(&mut *db)
    .await?;
    if set.is_some() || !reads_files {
        return Ok(set.unwrap_or(log_zone));
    }
    let in_file = "SELECT setting FROM pg_show_all_file_settings()
                   WHERE lower(name) = 'timezone' AND error IS NULL ORDER BY seqno DESC LIMIT 1";
    Ok(sqlx::query_scalar(in_file).persistent(false).fetch_optional(db).await?.unwrap_or(log_zone))
}

/// The task's zone, or else the database's, spelt for [`ValueOptions`](super::ValueOptions). An unknown one is
/// rejected, which spoils an open transaction.
pub async fn time_zone(db: &mut PgConnection, wanted: Option<&str>) -> Result<String> {
    let zone = match wanted {
        Some(zone) => zone.trim().to_owned(),
        None => database_time_zone(db).await?,
    };
    let unknown = || {
        Error::reject(format!(
            "unknown time zone {zone:?}: give --time-zone a name such as Asia/Shanghai, or an offset such as +08:00"
        ))
    };
    let spelt = literal(&zone).ok_or_else(unknown)?;
    match sqlx::query("SELECT ('2024-01-31 12:00:00 ' || $1)::timestamptz")
        .persistent(false)
        .bind(spelt)
        .execute(db)
        .await
    {
        Ok(_) => Ok(spelt.to_owned()),
        Err(sqlx::Error::Database(error)) if error.code().is_some_and(|code| code.starts_with("22")) => Err(unknown()),
        Err(error) => Err(error.into()),
    }
}

/// The zone as it must be written after a time.
fn literal(zone: &str) -> Option<&str> {
    // After a time these are abbreviations, which know no summer time.
    let with_summer =
        [("CET", "Europe/Brussels"), ("MET", "Europe/Brussels"), ("EET", "Europe/Athens"), ("WET", "Europe/Lisbon")];
    if let Some((_, name)) = with_summer.iter().find(|(short, _)| short.eq_ignore_ascii_case(zone)) {
        return Some(name);
    }
    // `SET TIME ZONE 8` is stored as `<+08>-08`.
    let zone = zone.strip_prefix('<').and_then(|rest| rest.split_once('>')).map_or(zone, |(offset, _)| offset);
    let is_offset =
        zone.strip_prefix(['+', '-']).is_some_and(|rest| rest.bytes().all(|c| c.is_ascii_digit() || c == b':'));
    // `UTC+8` is refused: people mean east of Greenwich by it, and PostgreSQL means west.
    let is_name = zone.starts_with(|c: char| c.is_ascii_alphabetic())
        && zone.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_' || (zone.contains('/') && b"/+-".contains(&c)))
        && !["am", "pm", "ad", "bc", "at", "on"].iter().any(|word| word.eq_ignore_ascii_case(zone));
    (is_offset || is_name).then_some(zone)
}
