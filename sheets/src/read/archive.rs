//! Opens a ZIP archive in bounded memory.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use zip::ZipArchive;
use zip::read::Config;
use zip::unstable::read::ZipIterable;

use super::{ReadError, Result};

/// Gives `None` for over `most_entries`, without loading their list. `what` is the archive's name in a message.
pub fn open_zip(path: &Path, what: &str, most_entries: usize) -> Result<Option<ZipArchive<BufReader<File>>>> {
    let mut file = BufReader::with_capacity(64 << 10, File::open(path).map_err(ReadError::Io)?);
    let damaged = |error| ReadError::damaged(what, &error as &zip::result::ZipError);
    if ZipIterable::try_new(&mut file, Config::default()).map_err(damaged)?.len() > most_entries {
        return Ok(None);
    }
    ZipArchive::new(file).map(Some).map_err(damaged)
}
