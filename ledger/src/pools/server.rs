//! Statements that need no ledger.

use async_recursion::async_recursion as boxed;

use super::Pools;

pub struct ServerInfo {
    pub version: String,
    /// As `server_version_num` has it.
    pub version_number: i32,
    pub database: String,
    pub fsync: bool,
}

impl Pools {
    #[boxed]
    pub async fn server_info(&self) -> sqlx::Result<ServerInfo> {
        let sql = "SELECT current_setting('server_version'), current_setting('server_version_num')::integer,
                          current_database()::text, current_setting('fsync')::boolean";
        let (version, version_number, database, fsync) = sqlx::query_as(sql).fetch_one(&self.ledger).await?;
        Ok(ServerInfo { version, version_number, database, fsync })
    }

    /// `name` is `SCHEMA.TABLE`, with no quotes.
    #[boxed]
    pub async fn has_table(&self, name: &str) -> sqlx::Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname || '.' || tablename = $1)";
        sqlx::query_scalar(sql).bind(name).fetch_one(&self.business).await
    }

    /// Runs statements on a connection of business code.
    #[boxed]
    pub async fn run_script(&self, sql: &'static str) -> sqlx::Result<()> {
        sqlx::raw_sql(sql).execute(&self.business).await.map(drop)
    }
}
