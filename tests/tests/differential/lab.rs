//! A PostgreSQL of the test's own, and databases in it that serve case after case.

use std::sync::atomic::{AtomicU32, Ordering};

use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use tempfile::TempDir;
use url::Url;
use waybill::{Settings, TaskService, Waybill};
use waybill_dev_server::Postgres;

/// The settings of each lab's database. None has UTC, which the driver sets for itself.
const USUAL: [&str; 4] =
    ["timezone = 'Asia/Shanghai'", "DateStyle = 'ISO, MDY'", "IntervalStyle = postgres", "bytea_output = hex"];
const ODD: [&str; 5] = [
    "timezone = 'America/St_Johns'",
    "DateStyle = 'German, DMY'",
    "IntervalStyle = iso_8601",
    "bytea_output = escape",
    "standard_conforming_strings = off",
];

pub struct Server {
    pub version: u64,
    postgres: Postgres,
    folder: TempDir,
}

/// A database, with a service that has no Temporal and connects as the plain role `importer`.
pub struct Lab {
    pub service: TaskService,
    pub db: Db,
}

/// The usual one, and one with odd settings.
pub type Labs = [Lab; 2];

/// The superuser's connection, with the statements that give it its database's settings.
pub struct Db(PgConnection, String);

/// A row's values as text.
pub type Texts = Vec<Option<String>>;

/// A name that no other database, schema or owner has.
pub fn fresh_name(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    format!("{prefix}_{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

impl Server {
    pub async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let mut postgres = Postgres::create(&waybill_tests::tools(), &folder.path().join("postgres")).await.unwrap();
        postgres.set("fsync", "off").set("synchronous_commit", "off").set("full_page_writes", "off");
        postgres.start().await.unwrap();
        let mut db = Db::connect(&postgres.url()).await;
        db.run("CREATE ROLE importer LOGIN PASSWORD 'test'").await.unwrap();
        let version = db.column("SELECT current_setting('server_version_num')::int / 10000").await.unwrap();
        Self { version: version[0].parse().unwrap(), postgres, folder }
    }

    pub async fn labs(&self) -> Labs {
        [self.lab(&USUAL).await, self.lab(&ODD).await]
    }

    async fn lab(&self, settings: &[&str]) -> Lab {
        let (name, mut url) = (fresh_name("lab"), Url::parse(&self.postgres.url()).unwrap());
        let mut admin = Db::connect(url.as_str()).await;
        admin.run(&format!("CREATE DATABASE {name} OWNER importer")).await.unwrap();
        for setting in settings {
            admin.run(&format!("ALTER DATABASE {name} SET {setting}")).await.unwrap();
        }
        url.set_path(&name);
        let mut db = Db::connect(url.as_str()).await;
        db.run(include_str!("lab.sql")).await.unwrap();
        db.1 = settings.iter().map(|setting| format!("SET {setting};")).collect();
        db.run(&db.1.clone()).await.unwrap();

        url.set_username("importer").and_then(|()| url.set_password(Some("test"))).unwrap();
        let store = Url::from_directory_path(self.folder.path().join(name)).unwrap();
        let settings = Settings::without_temporal(url).store(store).migrate();
        Lab { service: Waybill::new().connect(settings).await.unwrap(), db }
    }
}

impl Db {
    async fn connect(url: &str) -> Self {
        Self(PgConnection::connect(url).await.unwrap(), String::new())
    }

    pub async fn run(&mut self, sql: &str) -> sqlx::Result<Vec<Texts>> {
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.0).await?;
        let texts = |row: &PgRow| (0..row.len()).map(|index| row.try_get_unchecked(index)).collect();
        rows.iter().map(texts).collect()
    }

    /// A query whose values are printed as a preview shows them.
    pub async fn run_in_plain_styles(&mut self, sql: &str) -> sqlx::Result<Vec<Texts>> {
        self.run(&format!(
            "SET DateStyle = ISO; SET IntervalStyle = postgres; SET bytea_output = hex; {sql}; {}",
            self.1
        ))
        .await
    }

    /// The first value of each row.
    pub async fn column(&mut self, sql: &str) -> sqlx::Result<Vec<String>> {
        Ok(self.run(sql).await?.into_iter().filter_map(|mut row| row.swap_remove(0)).collect())
    }
}
