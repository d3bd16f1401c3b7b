//! The time zone and the date style that `psql` gets.
//!
//! sqlx names its own when it connects, after which a session cannot tell what it would have had. So a bare connection
//! asks, and the answer stands until the configuration or the settings of the role or the database change.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use percent_encoding::percent_decode_str;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{ConnectOptions, PgConnection};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::Mutex;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Config, NoTls};
use url::Url;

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

/// A pooler goes on giving its old settings until it reconnects, and nothing shows when it has.
const ANSWER_LIFE: Duration = Duration::from_secs(600);

const QUERY: &str = "
    SELECT current_setting('TimeZone'), current_setting('DateStyle'), pg_conf_load_time(),
           extract(epoch FROM pg_postmaster_start_time()) || ARRAY(
        SELECT format(' %s %s %s', setdatabase, setrole, entry)
        FROM pg_catalog.pg_db_role_setting, unnest(setconfig) entry
        WHERE entry ILIKE 'timezone=%' OR entry ILIKE 'datestyle=%' ORDER BY 1)::text";

/// The settings that sqlx overrides, as `SET` takes them.
#[derive(Clone, Debug, PartialEq)]
pub struct SessionSettings {
    pub time_zone: String,
    pub date_style: String,
}

#[derive(Debug)]
pub(super) struct Defaults {
    options: PgConnectOptions,
    known: Mutex<Option<Known>>,
}

#[derive(Debug)]
struct Known {
    defaults: SessionSettings,
    asked: Instant,
    configured: String,
    /// Each session has its own time for one reload, so only a later time is news.
    loaded: DateTime<Utc>,
}

impl Defaults {
    pub fn new(options: &PgConnectOptions) -> Self {
        Self { options: options.clone(), known: Mutex::default() }
    }

    /// Fails where `psql` would not connect.
    pub async fn check_variables(db: &mut PgConnection) -> sqlx::Result<()> {
        for (name, key) in [("TimeZone", "PGTZ"), ("DateStyle", "PGDATESTYLE")] {
            if let Some(value) = variable(key) {
                sqlx::query("SELECT set_config($1, $2, false)").bind(name).bind(value).execute(&mut *db).await?;
            }
        }
        Ok(())
    }

    /// Gives the session the defaults. PgBouncer keeps track of both, so they hold behind one too.
    pub async fn enter(self: Arc<Self>, db: &mut PgConnection) -> sqlx::Result<()> {
        let (session, defaults) = self.query(db).await?;
        if session != defaults {
            let set = sqlx::query("SELECT set_config('TimeZone', $1, false), set_config('DateStyle', $2, false)");
            set.bind(defaults.time_zone).bind(defaults.date_style).execute(db).await?;
        }
        Ok(())
    }

    /// The session's settings, and the defaults.
    pub async fn query(&self, db: &mut PgConnection) -> sqlx::Result<(SessionSettings, SessionSettings)> {
        let (time_zone, date_style, loaded, configured): (_, _, DateTime<Utc>, String) =
            sqlx::query_as(QUERY).fetch_one(db).await?;
        let (session, mut known) = (SessionSettings { time_zone, date_style }, self.known.lock().await);
        let stands = |known: &&Known| {
            known.configured == configured && known.loaded >= loaded && known.asked.elapsed() < ANSWER_LIFE
        };
        if let Some(known) = known.as_ref().filter(stands) {
            return Ok((session, known.defaults.clone()));
        }
        let defaults = defaults(&self.options).await?;
        *known = Some(Known { defaults: defaults.clone(), asked: Instant::now(), configured, loaded });
        Ok((session, defaults))
    }
}
