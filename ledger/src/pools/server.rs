//! Statements that need no ledger.

use futures::future::BoxFuture;

use super::Pools;

pub struct ServerInfo {
    pub version: String,
    /// As `server_version_num` has it.
    pub version_number: i32,
    pub database: String,
    pub fsync: bool,
}

impl Pools {
    pub fn server_info(&self) -> BoxFuture<'_, sqlx::Result<ServerInfo>> {
        let sql = "SELECT current_setting('server_version'), current_setting('server_version_num')::integer,
                          current_database()::text, current_setting('fsync')::boolean";
        Box::pin(async move {
            let (version, version_number, database, fsync) = sqlx::query_as(sql).fetch_one(&self.ledger).await?;
            Ok(ServerInfo { version, version_number, database, fsync })
        })
    }

    /// `name` is `SCHEMA.TABLE`, with no quotes.
    pub fn has_table(&self, name: &'static str) -> BoxFuture<'_, sqlx::Result<bool>> {
        let sql = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname || '.' || tablename = $1)";
        Box::pin(sqlx::query_scalar(sql).bind(name).fetch_one(&self.business))
    }

    /// Runs statements on a connection of business code.
    pub fn run_script(&self, sql: &'static str) -> BoxFuture<'_, sqlx::Result<()>> {
        Box::pin(async move { sqlx::raw_sql(sql).execute(&self.business).await.map(drop) })
    }
}
