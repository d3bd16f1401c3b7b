//! Reaches a server whose certificate must come from one authority.

use std::os::unix::fs::PermissionsExt;

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::task::AbortHandle;

use super::bare::{has_own_roots, open};

/// A private socket through which the pools reach a server whose certificate must come from one authority. sqlx trusts
/// the system's authorities besides those of `sslrootcert`, and libpq does not.
#[derive(Debug)]
pub(super) struct Tunnel {
    /// Only this user can enter it.
    folder: TempDir,
    server: PgConnectOptions,
    listening: AbortHandle,
}

impl Tunnel {
    /// `None` where sqlx checks just what libpq would.
    pub fn open(options: &PgConnectOptions) -> std::io::Result<Option<Self>> {
        if !has_own_roots(options) {
            return Ok(None);
        }
        let folder =
            tempfile::Builder::new().prefix("waybill-").permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
        let listener = UnixListener::bind(folder.path().join(format!(".s.PGSQL.{}", options.get_port())))?;
        let listening = tokio::spawn(listen(listener, options.clone())).abort_handle();
        Ok(Some(Self { folder, server: options.clone(), listening }))
    }

    pub fn entrance(&self) -> PgConnectOptions {
        self.server.clone().socket(self.folder.path()).ssl_mode(PgSslMode::Disable)
    }

    /// Says why the server cannot be reached, which a connection through the tunnel sees only as its end.
    pub async fn probe(&self) -> sqlx::Result<()> {
        open(&self.server).await.map(drop)
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

async fn listen(listener: UnixListener, server: PgConnectOptions) {
    loop {
        let Ok((mut client, _)) = listener.accept().await else {
            // The process is out of files for now.
            tokio::time::sleep(super::POLL_EVERY).await;
            continue;
        };
        let server = server.clone();
        tokio::spawn(async move {
            match open(&server).await {
                Ok(mut stream) => drop(tokio::io::copy_bidirectional(&mut client, &mut stream).await),
                Err(error) => tracing::warn!("cannot connect to PostgreSQL: {error}"),
            }
        });
    }
}
