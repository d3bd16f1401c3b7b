//! Holds a worker, in any process, at a chosen row.

use sqlx::{Connection, PgConnection, PgPool};

use crate::{Rig, until};

/// Whoever runs this waits while the gate is closed.
pub(crate) const PASS: &str = "SELECT pg_advisory_xact_lock_shared(7)";

/// A closed gate. The script line `gate`, and the rows named with [`Rig::gate_rows`], wait at it.
pub struct Gate {
    lock: PgConnection,
    db: PgPool,
}

impl Rig {
    pub async fn gate(&self) -> Gate {
        let mut lock = PgConnection::connect(&self.database_url).await.unwrap();
        sqlx::raw_sql("SELECT pg_advisory_lock(7)").execute(&mut lock).await.unwrap();
        Gate { lock, db: self.db.clone() }
    }

    /// Makes the inserts into `table` for which `condition` holds, such as `NEW.n = 500`, wait at a closed gate.
    pub async fn gate_rows(&self, table: &str, condition: &str) -> Gate {
        self.sql(&format!(
            "CREATE OR REPLACE FUNCTION pass_gate() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END $$;
             CREATE OR REPLACE TRIGGER gate AFTER INSERT ON {table}
             FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION pass_gate()"
        ))
        .await;
        self.gate().await
    }
}

impl Gate {
    /// Returns once somebody waits at the gate.
    pub async fn reached(&self) {
        self.reached_by(1).await;
    }

    pub async fn reached_by(&self, count: i64) {
        until("the gate to be reached", async || self.waiting().await >= count).await;
    }

    pub async fn waiting(&self) -> i64 {
        let sql = "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database
                   WHERE datname = current_database() AND locktype = 'advisory' AND (classid, objid) = (0, 7) AND NOT granted";
        sqlx::query_scalar(sql).fetch_one(&self.db).await.unwrap()
    }

    pub async fn open(self) {
        self.lock.close().await.unwrap();
    }
}
