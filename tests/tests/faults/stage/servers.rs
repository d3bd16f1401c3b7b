//! A PostgreSQL and a Temporal that one test has to itself.

use tempfile::TempDir;
use waybill_dev_server::{Postgres, Temporal};
use waybill_tests::{Rig, cheapen_login, tools};

pub struct Servers {
    pub postgres: Postgres,
    pub temporal: Temporal,
    _folder: TempDir,
}

impl Servers {
    pub async fn start() -> Self {
        let (folder, tools) = (TempDir::new().unwrap(), tools());
        let mut postgres = Postgres::create(&tools, &folder.path().join("postgres")).await.unwrap();
        let mut temporal = Temporal::create(&tools, &folder.path().join("temporal")).await.unwrap();
        futures::try_join!(postgres.start(), temporal.start()).unwrap();
        cheapen_login(&postgres.url()).await;
        Self { postgres, temporal, _folder: folder }
    }

    pub async fn rig(&self) -> Rig {
        Rig::on(&self.postgres.url(), &self.temporal.address()).await
    }
}
