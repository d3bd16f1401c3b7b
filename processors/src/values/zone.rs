//! The time zone of times that name none.

use sqlx::PgConnection;
use waybill_api::{Error, Result};

/// The task's zone, or else the session's, spelt for [`ValueOptions`](super::ValueOptions). An unknown one is
/// rejected, which spoils an open transaction.
///
/// The sessions of `Source::db` start in the zone that `psql` gets.
pub async fn time_zone(db: &mut PgConnection, wanted: Option<&str>) -> Result<String> {
    let zone = match wanted {
        Some(zone) => zone.trim().to_owned(),
        None => from_setting(sqlx::query_scalar("SELECT current_setting('TimeZone')").fetch_one(&mut *db).await?),
    };
    if matches!(zone.as_str(), "UTC" | "Etc/UTC" | "GMT") {
        return Ok(zone);
    }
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

/// As a setting, `UTC+8`, `+08:00` and `<-08>+08` are all west of Greenwich.
fn from_setting(setting: String) -> String {
    let offset = match setting.split_once('>') {
        Some((_, offset)) => offset,
        None => setting.trim_start_matches(|c: char| c.is_ascii_alphabetic()),
    };
    let (sign, digits) = match offset.strip_prefix('-') {
        Some(digits) => ('+', digits),
        None => ('-', offset.strip_prefix('+').unwrap_or(offset)),
    };
    let is_fixed = !digits.is_empty() && digits.bytes().all(|c| c.is_ascii_digit() || c == b':');
    if is_fixed { format!("{sign}{digits}") } else { setting }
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
