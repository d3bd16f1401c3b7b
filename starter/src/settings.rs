//! Where the database, Temporal, the store and the configuration are.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use temporalio_client::{ClientOptions, ConnectionOptions};
use url::Url;
use waybill_activities::Temporal;
use waybill_api::engine::SqlState;
use waybill_ledger::{Pools, is_connection_limit, socket_folder};

use crate::config::Config;
use crate::{ErrorKind, Served, ServiceError};

const CONNECT_TIME: Duration = Duration::from_secs(10);

/// Where a [`TaskService`](crate::TaskService) finds its servers and its configuration.
#[derive(Clone, Default)]
#[must_use]
pub struct Settings {
    pub(crate) database_url: Option<String>,
    pub(crate) temporal: Option<TemporalAt>,
    pub(crate) temporal_ui: Option<String>,
    pub(crate) store: Option<String>,
    pub(crate) store_settings: Vec<(String, String)>,
    pub(crate) config: Option<PathBuf>,
    pub(crate) deployment: Option<String>,
    pub(crate) migrate: bool,
}

#[derive(Clone)]
pub(crate) enum TemporalAt {
    /// `TEMPORAL_ADDRESS`, with the SDK's other settings.
    Environment(String),
    /// An address with no TLS, and the namespace `default`.
    Plain(String),
}

impl Settings {
    /// Settings that read no variable: a database, and a Temporal with no TLS at `host:port`.
    pub fn new(database_url: impl Into<String>, temporal_address: impl Into<String>) -> Self {
        let temporal = Some(TemporalAt::Plain(temporal_address.into()));
        Self { database_url: Some(database_url.into()), temporal, ..Self::default() }
    }

    /// For Waybill's own tests, which drive each task themselves.
    #[doc(hidden)]
    pub fn without_temporal(database_url: impl Into<String>) -> Self {
        Self { database_url: Some(database_url.into()), ..Self::default() }
    }

    /// The settings that the command line reads: `DATABASE_URL`, `TEMPORAL_ADDRESS` and the SDK's other variables,
    /// `WAYBILL_TEMPORAL_UI`, `WAYBILL_STORE`, `WAYBILL_CONFIG` and `WAYBILL_DEPLOYMENT`.
    ///
    /// A library starts no local servers: `waybill dev` runs them, and prints the variables.
    pub fn from_env() -> Self {
        let default_config = Path::new("waybill.toml");
        Self {
            // An empty one is a secret that went missing, and must not pass for a wish to use the local database.
            database_url: std::env::var_os("DATABASE_URL").map(|url| url.to_string_lossy().into_owned()),
            temporal: variable("TEMPORAL_ADDRESS").map(TemporalAt::Environment),
            temporal_ui: variable("WAYBILL_TEMPORAL_UI"),
            store: variable("WAYBILL_STORE"),
            config: path_variable("WAYBILL_CONFIG").or_else(|| default_config.exists().then(|| default_config.into())),
            deployment: variable("WAYBILL_DEPLOYMENT"),
            ..Self::default()
        }
    }

    /// Sets the store: `file:///FOLDER`, or `s3://BUCKET/PREFIX` or the same with `az` or `gs`. The default is a folder under `WAYBILL_HOME`.
    pub fn store(mut self, url: impl Into<String>) -> Self {
        self.store = Some(url.into());
        self
    }

    /// Sets an option of a bucket's service, such as `aws_endpoint`. It goes before the variable of that name.
    pub fn store_option(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.store_settings.push((name.into(), value.into()));
        self
    }

    /// Sets the file of kinds, jobs and limits.
    pub fn config(mut self, path: impl Into<PathBuf>) -> Self {
        self.config = Some(path.into());
        self
    }

    /// Sets the deployment, whose workers alone run its tasks. The default is `waybill`.
    pub fn deployment(mut self, name: impl Into<String>) -> Self {
        self.deployment = Some(name.into());
        self
    }

    /// Creates or upgrades the ledger on connecting. Otherwise a stale one is an error.
    pub fn migrate(mut self) -> Self {
        self.migrate = true;
        self
    }

    pub(crate) fn read_config(&self) -> Served<Config> {
        self.config.as_deref().map_or_else(|| Ok(Config::default()), Config::read)
    }

    pub(crate) fn deployment_name(&self) -> Served<&str> {
        let name = self.deployment.as_deref().unwrap_or("waybill");
        if name.is_empty() || name.len() > 64 || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            return Err(ServiceError::setup(format!(
                "{name:?} cannot be a deployment: use 1 to 64 letters, digits, `_` and `-`"
            )));
        }
        Ok(name)
    }

    pub(crate) fn store_url(&self) -> Served<String> {
        let default = || {
            Url::from_directory_path(home()?.join("store"))
                .map_err(|()| ServiceError::setup("WAYBILL_HOME is no folder"))
        };
        self.store.clone().map_or_else(|| default().map(String::from), Ok)
    }

    pub(crate) fn temporal_address(&self) -> Option<&str> {
        self.temporal.as_ref().map(|(TemporalAt::Environment(address) | TemporalAt::Plain(address))| address.as_str())
    }

    pub(crate) fn temporal(&self) -> Served<Temporal> {
        let unusable = |cause: String| ServiceError::setup(format!("the Temporal settings cannot be used: {cause}"));
        let (connection, client) = match &self.temporal {
            None => return Ok(Temporal::none()),
            Some(TemporalAt::Environment(_)) => {
                ClientOptions::load_from_config(Default::default()).map_err(|error| unusable(error.to_string()))?
            }
            Some(TemporalAt::Plain(address)) => {
                let url = Url::parse(&format!("http://{address}")).map_err(|error| unusable(error.to_string()))?;
                (ConnectionOptions::new(url).build(), ClientOptions::new("default").build())
            }
        };
        Ok(Temporal::new(connection, client))
    }

    /// `activities` is how many may run at once.
    pub(crate) async fn connect_database(&self, activities: u32) -> Served<Pools> {
        let url = self
            .database_url
            .as_deref()
            .ok_or_else(|| ServiceError::setup("DATABASE_URL is not set; `waybill dev` prints one"))?;
        let options = crate::database_url::options(url, variable).map_err(ServiceError::setup)?;
        // PgBouncer refuses a connection that sets `extra_float_digits`.
        let options = options.extra_float_digits(None).application_name("waybill").disable_statement_logging();
        let no_socket = |error| ServiceError::setup(format!("cannot make a socket in the temporary folder: {error}"));
        let pools = Pools::new(&options, activities).map_err(no_socket)?;
        let error = match tokio::time::timeout(CONNECT_TIME, pools.probe()).await {
            Ok(Ok(())) => return Ok(pools),
            Ok(Err(error)) if SqlState::of(&error) == SqlState::PoolerMixup => return Err(error.into()),
            Ok(Err(error)) => error,
            Err(_) => std::io::Error::other(format!("no answer in {} s", CONNECT_TIME.as_secs())).into(),
        };
        let cause = match &error {
            sqlx::Error::Io(error) => error.to_string(),
            sqlx::Error::Database(error) => error.message().to_owned(),
            error => error.to_string(),
        };
        let place = format!("{}:{}", options.get_host(), options.get_port());
        let advice = match () {
            _ if is_connection_limit(&error) => "the connection limit",
            _ if cause.contains("UnsupportedCertVersion") => {
                "that the server's certificate is of X.509 version 3, as one with a subjectAltName is"
            }
            _ => "DATABASE_URL and the server",
        };
        let message = format!("cannot connect to PostgreSQL at {place}: {cause}; check {advice}");
        Err(ServiceError::new(ErrorKind::Unavailable, message).lasting(!may_pass(&error, &options)))
    }
}

/// Whether the same attempt to connect may work once the server is up and has room.
fn may_pass(error: &sqlx::Error, options: &PgConnectOptions) -> bool {
    use std::io::ErrorKind::{InvalidData, InvalidInput, NotFound, PermissionDenied};
    match error {
        sqlx::Error::Io(error) => match error.kind() {
            // A socket appears with its server, but a certificate's file does not.
            NotFound => socket_folder(options).is_some(),
            InvalidData | InvalidInput | PermissionDenied => false,
            _ => true,
        },
        sqlx::Error::Database(refusal) if SqlState::of(error) == SqlState::ProtocolViolation => {
            let refusals = ["authentication", "no such", "does not exist", "unsupported", "SSL required", "rejected"];
            !refusals.iter().any(|words| refusal.message().contains(words))
        }
        sqlx::Error::Tls(_) => false,
        error => waybill_ledger::database_outage(error).is_some(),
    }
}

/// Where the local servers and the default store keep their data.
pub(crate) fn home() -> Served<PathBuf> {
    let home = path_variable("WAYBILL_HOME").or_else(|| Some(dirs::data_dir()?.join("waybill")));
    Ok(std::path::absolute(home.ok_or_else(|| ServiceError::setup("this user has no data folder; set WAYBILL_HOME"))?)?)
}

/// An empty variable counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    path_variable(name).map(|value| value.to_string_lossy().into_owned())
}

pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
