//! Where a file is written.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::WriteError;

/// Open it before the writing thread starts. That thread can outlive a failed or cancelled task, and would bring
/// back a file that the engine has removed.
pub struct Destination {
    pub file: File,
    /// Rows wait here, beside the file, since the system's temporary folder may be held in memory.
    pub folder: PathBuf,
}

impl Destination {
    pub fn create(path: &Path) -> Result<Self, WriteError> {
        let folder = path.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        Ok(Self { file: File::create(path)?, folder: folder.to_owned() })
    }
}
