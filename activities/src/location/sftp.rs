//! The files of an SFTP server.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use russh_sftp::client::RawSftpSession;
use russh_sftp::client::error::Error;
use russh_sftp::protocol::{FileAttributes, OpenFlags, Packet, StatusCode};
use tokio_util::io::{ReaderStream, StreamReader};
use url::Url;

use super::connection::{Content, Entry, Server, name_of, outage, staged};
use super::ssh::Ssh;
use crate::error::{Result, ServiceError};
use crate::request::Upload;

/// Every server takes packets of this size.
const PIECE_BYTES: usize = 32_000;
const PIECES_IN_FLIGHT: usize = 64;
const PATIENCE_SECONDS: u64 = 60;
const REPLACING_RENAME: &str = "posix-rename@openssh.com";

#[derive(Clone)]
pub(super) struct Sftp {
    session: Arc<RawSftpSession>,
    can_replace: bool,
    _channel: Arc<Ssh>,
}

impl Sftp {
    pub async fn open(url: &Url) -> Result<Self> {
        let mut ssh = Ssh::start(url)?;
        let Some((from, to)) = ssh.process.stdout.take().zip(ssh.process.stdin.take()) else {
            return Err(ssh.failure().await);
        };
        let session = RawSftpSession::new(tokio::io::join(from, to));
        session.set_timeout(PATIENCE_SECONDS);
        let version = tokio::select! {
            version = session.init() => version.ok(),
            _ = ssh.process.wait() => None,
        };
        let Some(version) = version else { return Err(ssh.failure().await) };
        let can_replace = version.extensions.contains_key(REPLACING_RENAME);
        Ok(Self { session: session.into(), can_replace, _channel: ssh.into() })
    }

    /// A server may answer with less than was asked for.
    async fn piece(&self, handle: &str, offset: u64, size: u64) -> Result<Bytes, Error> {
        let (mut piece, wanted) = (Vec::new(), (size - offset).min(PIECE_BYTES as u64) as usize);
        while piece.len() < wanted {
            let read = self.session.read(handle, offset + piece.len() as u64, (wanted - piece.len()) as u32).await?;
            if read.data.is_empty() {
                return Err(Error::UnexpectedPacket);
            }
            piece.extend(read.data);
        }
        Ok(piece.into())
    }

    async fn upload(&self, file: &str, content: Content) -> Result<(), Error> {
        let flags = OpenFlags::CREATE | OpenFlags::TRUNCATE | OpenFlags::WRITE;
        let (handle, mut size) = (self.session.open(file, flags, FileAttributes::empty()).await?.handle, 0);
        let pieces = ReaderStream::with_capacity(StreamReader::new(content), PIECE_BYTES).err_into::<Error>();
        let writes = pieces.map_ok(|piece| {
            size += piece.len() as u64;
            self.session.write(handle.clone(), size - piece.len() as u64, piece.into())
        });
        writes.try_buffered(PIECES_IN_FLIGHT).try_for_each(|_| async { Ok(()) }).await?;
        self.session.close(handle).await.map(drop)
    }

    /// The protocol's own rename refuses a name that is taken.
    async fn replace(&self, from: &str, to: &str) -> Result<(), Error> {
        if !self.can_replace {
            found(self.session.remove(to).await)?;
            return self.session.rename(from, to).await.map(drop);
        }
        let names = [from, to].map(|name| [&(name.len() as u32).to_be_bytes(), name.as_bytes()].concat()).concat();
        match self.session.extended(REPLACING_RENAME, names).await? {
            Packet::Status(status) if status.status_code == StatusCode::Ok => Ok(()),
            Packet::Status(status) => Err(status.into()),
            _ => Err(Error::UnexpectedPacket),
        }
    }
}

#[async_trait]
impl Server for Sftp {
    async fn list(&self, folder: &Path) -> Result<Vec<Entry>> {
        let (handle, mut entries) = (self.session.opendir(remote(folder)).await.map_err(refusal)?.handle, Vec::new());
        loop {
            let files = match self.session.readdir(&handle).await {
                Err(Error::Status(status)) if status.status_code == StatusCode::Eof => break,
                page => page.map_err(refusal)?.files,
            };
            // Whatever a server sends, no name leads out of the folder.
            for file in files.into_iter().filter(|file| !file.filename.contains('/')) {
                entries.extend(match file.attrs.file_type().is_symlink() {
                    true => self.entry(&folder.join(file.filename)).await?,
                    false => entry(file.filename, &file.attrs),
                });
            }
        }
        self.session.close(handle).await.map_err(refusal)?;
        Ok(entries)
    }

    async fn entry(&self, file: &Path) -> Result<Option<Entry>> {
        let found = found(self.session.stat(remote(file)).await).map_err(refusal)?;
        Ok(found.and_then(|found| entry(name_of(file), &found.attrs)))
    }

    async fn read(&self, file: &Path) -> Result<Upload<'static>> {
        let attributes = self.session.stat(remote(file)).await.map_err(refusal)?.attrs;
        let no_file = || ServiceError::invalid(message!(is_a_folder));
        let size = attributes.size.filter(|_| !attributes.file_type().is_dir()).ok_or_else(no_file)?;
        let opened = self.session.open(remote(file), OpenFlags::READ, FileAttributes::empty()).await;
        let file = Arc::new(OpenFile { server: self.clone(), handle: opened.map_err(refusal)?.handle });
        let pieces = stream::iter((0..size).step_by(PIECE_BYTES)).map(move |offset| {
            let file = file.clone();
            async move { file.server.piece(&file.handle, offset, size).await.map_err(io::Error::other) }
        });
        Ok(Upload::from_stream(pieces.buffered(PIECES_IN_FLIGHT)).of_size(Some(size)))
    }

    async fn write(&self, file: &Path, content: Content) -> Result<()> {
        let staged = remote(&staged(file));
        let written = async {
            self.upload(&staged, content).await?;
            self.replace(&staged, &remote(file)).await
        };
        let Err(error) = written.await else { return Ok(()) };
        // The first error is the one to report.
        let _ = self.session.remove(&staged).await;
        Err(refusal(error))
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        // The protocol has no code for a folder that exists, and the rename reports one that does not.
        let _ = self.session.mkdir(remote(to.parent().unwrap_or(to)), FileAttributes::empty()).await;
        self.session.rename(remote(from), remote(to)).await.map(drop).map_err(refusal)
    }

    async fn delete(&self, file: &Path) -> Result<()> {
        found(self.session.remove(remote(file)).await).map(drop).map_err(refusal)
    }
}

/// A server has only so many handles, and one on Windows moves no file that is open.
struct OpenFile {
    server: Sftp,
    handle: String,
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        let (server, handle) = (self.server.clone(), std::mem::take(&mut self.handle));
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { server.session.close(handle).await });
        }
    }
}

/// As with curl, `/~` is the folder in which the account starts.
fn remote(path: &Path) -> String {
    let path = Path::new("/").join(path);
    path.strip_prefix("/~").map_or_else(|_| path.clone(), |rest| Path::new(".").join(rest)).to_string_lossy().into()
}

fn entry(name: String, file: &FileAttributes) -> Option<Entry> {
    let stamp = Some(format!("{} {}", file.len(), file.mtime.unwrap_or_default()));
    let modified = file.modified().unwrap_or(SystemTime::now());
    (!file.file_type().is_dir()).then_some(Entry { name, modified, stamp })
}

fn found<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(Error::Status(status)) if status.status_code == StatusCode::NoSuchFile => Ok(None),
        answer => answer.map(Some),
    }
}

fn refusal(error: Error) -> ServiceError {
    match error {
        Error::Status(status) => ServiceError::invalid(message!(sftp_refused, answer = status.status_code)),
        error => outage(message!(sftp_broke_off, error)),
    }
}
