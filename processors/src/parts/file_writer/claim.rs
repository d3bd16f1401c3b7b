//! Keeps a worker that wakes late from changing a file that another has gone on with.
//!
//! A batch claims the file, makes sure that its transaction still lives, and only then writes. A successor ends that
//! transaction before it claims the file itself. If the file is then still locked, it goes on in a copy that takes the
//! file's name, and whatever the frozen worker writes later lands in a file that has none.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

/// The right to write a file from its committed length on.
pub(super) struct Claim {
    path: PathBuf,
    from: u64,
    file: File,
    /// Where `file` is, if it is a copy.
    copy: Option<TempPath>,
}

impl Claim {
    /// Changes nothing in the file. Gives `None` if it ends before `from`.
    pub fn take(path: PathBuf, from: u64) -> io::Result<Option<Self>> {
        path.parent().map(fs::create_dir_all).transpose()?;
        // A predecessor's copy must never take the file's name.
        let copies = copies_of(&path);
        match fs::remove_dir_all(&copies) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(&path)?;
        let metadata = file.metadata()?;
        if metadata.len() < from {
            return Ok(None);
        }
        // A file system that has no locks cannot keep a late worker out.
        if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(Some(Self { path, from, file, copy: None }));
        }
        fs::create_dir_all(&copies)?;
        let (mut copied, copy) = NamedTempFile::new_in(&copies)?.into_parts();
        copied.try_lock()?;
        copied.set_permissions(metadata.permissions())?;
        let is_whole = io::copy(&mut file.take(from), &mut copied)? == from;
        Ok(is_whole.then_some(Self { path, from, file: copied, copy: Some(copy) }))
    }

    /// Writes over whatever an uncommitted batch left.
    pub fn write(mut self, lines: &[u8]) -> io::Result<()> {
        self.file.set_len(self.from)?;
        self.file.seek(SeekFrom::Start(self.from))?;
        self.file.write_all(lines)?;
        self.file.sync_data()?;
        if let Some(copy) = self.copy {
            copy.persist(&self.path)?;
            // The next claim removes it otherwise.
            let _ = fs::remove_dir(copies_of(&self.path));
            self.path
                .parent()
                .filter(|folder| folder.is_dir())
                .map(|folder| File::open(folder)?.sync_all())
                .transpose()?;
        }
        // A process that is being spawned shares the descriptor, and would keep the lock past its closing.
        let _ = self.file.unlock();
        Ok(())
    }
}

/// The hidden folder in which a file's copy is made.
fn copies_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.copy", path.file_name().unwrap_or_default().display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_that_froze_with_a_claim_change_nothing_that_a_successor_wrote() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.csv");
        let claim = |from| Claim::take(path.clone(), from).unwrap().unwrap();
        claim(0).write(b"a\n").unwrap();
        let (first, second) = (claim(2), claim(2));
        claim(2).write(b"b\n").unwrap();
        claim(4).write(b"c\n").unwrap();

        first.write(b"late\n").unwrap();
        second.write(b"late\n").unwrap_err();
        assert_eq!(fs::read_to_string(&path).unwrap(), "a\nb\nc\n");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
