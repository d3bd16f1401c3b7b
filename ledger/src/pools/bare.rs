//! A connection that goes where the pools' do, and names no time zone.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Config, NoTls};
use url::Url;

use super::{room, tls};

const CONNECT_TIME: Duration = Duration::from_secs(10);
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

/// The zone that the server reports to a new session.
pub(super) async fn time_zone(options: &PgConnectOptions) -> sqlx::Result<String> {
    // Only as a URL does sqlx tell the password and the certificates. It panics on a host or a user that needs escaping.
    let secrets = options.clone().host("localhost").username("user").to_url_lossy();
    let ask = async {
        let (host, port) = (options.get_host(), options.get_port());
        if let Some(folder) = socket_folder(options) {
            return ask(UnixStream::connect(folder.join(format!(".s.PGSQL.{port}"))).await?, options, &secrets).await;
        }
        let host = host.trim_matches(['[', ']']);
        let address = parameter(&secrets, "hostaddr").unwrap_or_else(|| host.to_owned());
        let mut stream = TcpStream::connect((address, port)).await?;
        stream.set_nodelay(true)?;
        let mode = options.get_ssl_mode();
        if !matches!(mode, PgSslMode::Disable | PgSslMode::Allow) {
            stream.write_all(&SSL_REQUEST).await?;
            if stream.read_u8().await? == b'S' {
                let stream = tls::handshake(stream, host, mode, |name| parameter(&secrets, name)).await?;
                return ask(stream, options, &secrets).await;
            } else if !matches!(mode, PgSslMode::Prefer) {
                return Err(sqlx::Error::Tls("the server does not support TLS".into()));
            }
        }
        ask(stream, options, &secrets).await
    };
    tokio::time::timeout(CONNECT_TIME, ask).await.map_err(io::Error::from)?
}

/// Where the Unix socket is, unless the server is reached by TCP.
pub fn socket_folder(options: &PgConnectOptions) -> Option<&Path> {
    let host = Some(Path::new(options.get_host())).filter(|host| host.is_absolute());
    options.get_socket().map(PathBuf::as_path).or(host)
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

async fn ask(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    options: &PgConnectOptions,
    secrets: &Url,
) -> sqlx::Result<String> {
    let mut config = Config::new();
    config.user(options.get_username()).application_name("waybill");
    config.password(percent_decode_str(secrets.password().unwrap_or_default()).collect::<Vec<u8>>());
    if let Some(database) = options.get_database() {
        config.dbname(database);
    }
    if let Some(settings) = options.get_options() {
        config.options(settings);
    }
    let (client, connection) = config.connect_raw(stream, NoTls).await.map_err(|error| {
        let cause = error.as_db_error().map_or_else(|| error.to_string(), ToString::to_string);
        let cause = format!("cannot ask for the default time zone: {cause}");
        let is_limit = error.code() == Some(&SqlState::TOO_MANY_CONNECTIONS);
        if is_limit { room::limit_error(&cause) } else { io::Error::other(cause).into() }
    })?;
    let zone = connection.parameter("TimeZone").map(str::to_owned);
    // With no client left, the connection says goodbye. The answer stands even if that fails.
    drop(client);
    let _ = connection.await;
    zone.ok_or_else(|| io::Error::other("the server reports no time zone").into())
}
