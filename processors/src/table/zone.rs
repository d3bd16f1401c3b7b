//! The time zone of a task, as a session setting.

use sqlx::PgConnection;
use waybill_api::{Error, Result};

use super::sql;

/// Spells a zone from [`time_zone`](crate::values::time_zone) as `SET TimeZone` takes it, and sets it.
pub(crate) async fn setting(tx: &mut PgConnection, zone: &str) -> Result<String> {
    let setting = from_offset(zone).unwrap_or_else(|| zone.to_owned());
    match sql::query("SELECT set_config('TimeZone', $1, true)").bind(&setting).execute(tx).await {
        Ok(_) => Ok(setting),
        Err(error) if sql::is_about_data(&error) => Err(Error::reject(format!(
            "{zone:?} is no time zone of its own: give --time-zone a name such as Asia/Shanghai, or an offset such as +08:00"
        ))),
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
