//! The time zone of a task: as it is written after a time, and as a session setting.

use sqlx::PgConnection;
use waybill_api::engine::{self, SqlState};
use waybill_api::{Error, Reaction, Result};
use waybill_messages::Diagnostic;

use crate::sql;

/// The task's zone, or else the session's, spelt for [`ValueOptions`](waybill_sheets::values::ValueOptions). An unknown one is
/// rejected, which spoils an open transaction.
///
/// The sessions of `Source::db` start in the zone that `psql` gets.
pub(crate) async fn resolve(db: &mut PgConnection, wanted: Option<&str>) -> Result<String> {
    let zone = match wanted {
        Some(zone) => zone.trim().to_owned(),
        None => from_setting(sqlx::query_scalar("SELECT current_setting('TimeZone')").fetch_one(&mut *db).await?),
    };
    if matches!(zone.as_str(), "UTC" | "Etc/UTC" | "GMT") {
        return Ok(zone);
    }
    let unknown = || {
        let message = message!(unknown_zone, zone = quoted(&zone));
        let notice = Diagnostic { option: Some("time_zone"), ..Diagnostic::new("time_zone", message) };
        engine::told(Reaction::Reject, notice)
    };
    let spelt = literal(&zone).ok_or_else(unknown)?;
    match sql::query("SELECT ('2024-01-31 12:00:00 ' || $1)::timestamptz").bind(spelt).execute(db).await {
        Ok(_) => Ok(spelt.to_owned()),
        Err(error) if SqlState::of(&error).is_bad_value() => Err(unknown()),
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

/// Spells a zone from [`resolve`] as `SET TimeZone` takes it, and sets it.
pub(crate) async fn setting(tx: &mut PgConnection, zone: &str) -> Result<String> {
    let setting = from_offset(zone).unwrap_or_else(|| zone.to_owned());
    match sql::query("SELECT set_config('TimeZone', $1, true)").bind(&setting).execute(tx).await {
        Ok(_) => Ok(setting),
        Err(error) if SqlState::of(&error).is_about_data() => {
            Err(Error::reject(message!(zone_not_own, zone = quoted(&zone))))
        }
        Err(error) => Err(error.into()),
    }
}

/// `+08:00` is east of Greenwich after a time, but west of it as a setting.
fn from_offset(zone: &str) -> Option<String> {
    let (sign, offset) = zone.split_at_checked(1)?;
    let posix_sign = match sign {
        "+" => '-',
        "-" => '+',
        _ => return None,
    };
    let unseparated = || offset.split_at_checked(offset.len().checked_sub(2).filter(|hours| *hours > 0)?);
    let (hours, minutes) = offset.split_once(':').or_else(unseparated).unwrap_or((offset, "0"));
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    Some(format!("<{sign}{hours:02}{minutes:02}>{posix_sign}{hours:02}:{minutes:02}"))
}
