//! The ports of the local servers.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::Path;

use crate::files::{self};
use crate::{Context, Result};

pub(crate) const POSTGRES: Range<u16> = 20_000..24_000;

pub(crate) const TEMPORAL: Range<u16> = 24_000..28_000;

pub(crate) const TEMPORAL_UI: Range<u16> = 28_000..32_000;

/// How often a server is started when another process takes its port between the choice and the start.
pub(crate) const ATTEMPTS: u32 = 3;

/// The port noted in `record` if it is free, else a free one of `range`, which is noted in its place.
pub(crate) fn choose(record: &Path, range: Range<u16>) -> Result<u16> {
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    if let Some(port) = files::read(record)?.and_then(|text| text.parse().ok()).filter(is_free) {
        return Ok(port);
    }
    let port = (0..100).map(|_| rand::random_range(range.clone())).find(is_free);
    let port = port.ok_or(ErrorKind::AddrNotAvailable).doing("find a free port on", Ipv4Addr::LOCALHOST)?;
    files::write(record, port.to_string())?;
    Ok(port)
}

/// Whether a server's log says that its port was taken.
pub(crate) fn was_taken(log: &Path) -> bool {
    matches!(files::read(log), Ok(Some(text)) if text.to_lowercase().contains("address already in use"))
}
