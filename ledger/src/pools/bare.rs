//! A connection that goes where the pools' do, and names no time zone or date style.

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

use super::SessionSettings;
use super::{room, tls};

const CONNECT_TIME: Duration = Duration::from_secs(10);
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

/// A setting that the environment gives, which libpq sends and so puts before all else.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty() && !value.eq_ignore_ascii_case("default"))
}

/// The settings that the server reports to a new session.
pub(super) async fn defaults(options: &PgConnectOptions) -> sqlx::Result<SessionSettings> {
    let asked = async { ask(open(options).await?, options).await };
    tokio::time::timeout(CONNECT_TIME, asked).await.map_err(io::Error::from)?
}

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// A stream to the server, with the TLS that the options ask for, on which nothing has been said yet.
pub(super) async fn open(options: &PgConnectOptions) -> sqlx::Result<Box<dyn Stream>> {
    let (host, port, secrets) = (options.get_host().trim_matches(['[', ']']), options.get_port(), secrets(options));
    if let Some(folder) = socket_folder(options) {
        return Ok(Box::new(UnixStream::connect(folder.join(format!(".s.PGSQL.{port}"))).await?));
    }
    let address = parameter(&secrets, "hostaddr").unwrap_or_else(|| host.to_owned());
    let (mut stream, mode) = (TcpStream::connect((address, port)).await?, options.get_ssl_mode());
    stream.set_nodelay(true)?;
    if !matches!(mode, PgSslMode::Disable | PgSslMode::Allow) {
        stream.write_all(&SSL_REQUEST).await?;
        if stream.read_u8().await? == b'S' {
            return Ok(Box::new(tls::handshake(stream, host, mode, |name| parameter(&secrets, name)).await?));
        } else if !matches!(mode, PgSslMode::Prefer) {
            return Err(sqlx::Error::Tls("the server does not support TLS".into()));
        }
    }
    Ok(Box::new(stream))
}

/// Only as a URL does sqlx tell the password and the certificates. It panics on a host or a user that needs escaping.
fn secrets(options: &PgConnectOptions) -> Url {
    options.clone().host("localhost").username("user").to_url_lossy()
}

/// Whether the server's certificate must come from the authorities of one file.
pub(super) fn has_own_roots(options: &PgConnectOptions) -> bool {
    matches!(options.get_ssl_mode(), PgSslMode::VerifyCa | PgSslMode::VerifyFull)
        && socket_folder(options).is_none()
        && parameter(&secrets(options), "sslrootcert").is_some()
}

/// Where the Unix socket is, unless the server is reached by TCP.
pub fn socket_folder(options: &PgConnectOptions) -> Option<&Path> {
    let host = Some(Path::new(options.get_host())).filter(|host| host.is_absolute());
    options.get_socket().map(PathBuf::as_path).or(host)
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned()).filter(|it| !it.is_empty())
}

async fn ask(stream: Box<dyn Stream>, options: &PgConnectOptions) -> sqlx::Result<SessionSettings> {
    let mut config = Config::new();
    config.user(options.get_username()).application_name("waybill");
    config.password(percent_decode_str(secrets(options).password().unwrap_or_default()).collect::<Vec<u8>>());
    if let Some(database) = options.get_database() {
        config.dbname(database);
    }
    // It may name the order alone, or the style, so the server must make it whole.
    let date_style = variable("PGDATESTYLE").map(|style| format!("-c DateStyle={}", style.replace(' ', "")));
    let settings: Vec<&str> = options.get_options().into_iter().chain(date_style.as_deref()).collect();
    if !settings.is_empty() {
        config.options(settings.join(" "));
    }
    let (client, connection) = config.connect_raw(stream, NoTls).await.map_err(|error| {
        let cause = error.as_db_error().map_or_else(|| error.to_string(), ToString::to_string);
        let cause = format!("cannot ask for the default settings: {cause}");
        let is_limit = error.code() == Some(&SqlState::TOO_MANY_CONNECTIONS);
        if is_limit { room::limit_error(&cause) } else { io::Error::other(cause).into() }
    })?;
    let [time_zone, date_style] = ["TimeZone", "DateStyle"].map(|name| connection.parameter(name).map(str::to_owned));
    let settings = variable("PGTZ").or(time_zone).zip(date_style);
    let settings = settings.map(|(time_zone, date_style)| SessionSettings { time_zone, date_style });
    // With no client left, the connection says goodbye. The answer stands even if that fails.
    drop(client);
    let _ = connection.await;
    settings.ok_or_else(|| io::Error::other("the server reports no time zone or date style").into())
}
