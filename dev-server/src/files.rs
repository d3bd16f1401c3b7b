//! Private files, logs and locks.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::{Context, Error, Result};

/// How often a wait looks again. Every command waits a few times, so it is short.
pub(crate) const POLL: Duration = Duration::from_millis(5);

/// Long enough for a server to stop, or for an installation over a slow line.
const LOCK_PATIENCE: Duration = Duration::from_secs(600);

pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).doing("resolve the path", format_args!("{path:?}"))
}

/// Makes sure of a folder that is Waybill's own, and of its mode whatever the umask.
pub(crate) fn own_folder(path: &Path, mode: u32) -> Result<()> {
    fs::create_dir_all(path)
        .and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)))
        .doing("create", path.display())
}

/// Removes a file or a folder, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.doing("remove", path.display()),
    }
}

/// The trimmed text of a file, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(String::from_utf8_lossy(&bytes.doing("read", path.display())?).trim().to_owned())),
    }
}

/// Writes a private file that readers see whole or not at all, even after a power cut.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let draft = path.with_added_extension("new");
    remove(&draft)?;
    (|| {
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        file.write_all(content.as_ref())?;
        file.sync_all()?;
        fs::rename(&draft, path)
    })()
    .doing("write", path.display())
}

/// Opens a private file for appending or locking, and creates it if need be.
pub(crate) fn open(path: &Path) -> Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path).doing("open", path.display())
}

/// Starts a log afresh, and keeps the one before.
pub(crate) fn new_log(path: &Path) -> Result<File> {
    if path.exists() {
        fs::rename(path, path.with_added_extension("old")).doing("rename", path.display())?;
    }
    open(path)
}

/// The line of a log that most likely says what went wrong, and where to read the rest.
pub(crate) fn complaint(log: &Path) -> String {
    let text = read(log).ok().flatten().unwrap_or_default();
    let is_grave = |line: &&str| ["fatal", "panic", "error:"].iter().any(|word| line.to_lowercase().contains(word));
    let line = text.lines().find(is_grave).or(text.lines().last()).unwrap_or("it gave no reason");
    format!("{} (see {})", line.trim(), log.display())
}

/// Waits for a lock by polling, so that the wait can be dropped. `attempt` is `File::try_lock` or its shared form.
pub(crate) async fn lock(file: &File, path: &Path, attempt: fn(&File) -> Result<(), TryLockError>) -> Result<()> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match attempt(file) {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error).doing("lock", path.display()),
            Err(TryLockError::WouldBlock) if Instant::now() > deadline => return Err(Error::Busy(path.to_owned())),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL).await,
        }
    }
}

/// Waits until nobody holds the exclusive lock of a file or folder.
pub(crate) async fn unlocked(path: &Path) -> Result<()> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        file => lock(&Lock(file.doing("open", path.display())?).0, path, File::try_lock_shared).await,
    }
}

/// A file that is unlocked on drop. Closing it would not do: a child that another thread has just forked shares the
/// lock until it calls `exec`.
#[derive(Debug)]
pub(crate) struct Lock(pub File);

impl Lock {
    pub async fn exclusive(path: &Path) -> Result<Self> {
        let file = open(path)?;
        lock(&file, path, File::try_lock).await?;
        Ok(Self(file))
    }

    pub async fn shared(path: &Path) -> Result<Self> {
        let file = open(path)?;
        lock(&file, path, File::try_lock_shared).await?;
        Ok(Self(file))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
