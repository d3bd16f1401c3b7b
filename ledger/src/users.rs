//! The users of the HTTP API. A token is random and long, so a plain hash is enough to keep it secret.

use async_recursion::async_recursion as boxed;
use sha2::{Digest, Sha256};
use sqlx::types::Json;
use waybill_api::{Owner, Scope};

use crate::{Ledger, Result};

type UserRow = (String, Vec<String>, Json<Scope>);

impl Ledger {
    /// Returns false if the name is taken.
    #[boxed]
    pub async fn add_user(&self, user: &Owner, token: &str) -> Result<bool> {
        let sql = "INSERT INTO waybill.sys_user VALUES ($1, $2, $3, $4) ON CONFLICT (name) DO NOTHING";
        let (name, roles, scope) = self.escaped((user.id.clone(), user.roles.clone(), user.scope.clone()));
        let insert = sqlx::query(sql).bind(name).bind(hash(token)).bind(roles).bind(Json(scope));
        Ok(insert.execute(&mut *self.db().await?).await?.rows_affected() == 1)
    }

    /// Returns false if there is no such user. Their tasks stay.
    #[boxed]
    pub async fn remove_user(&self, name: &str) -> Result<bool> {
        let delete = sqlx::query("DELETE FROM waybill.sys_user WHERE name = $1").bind(self.escaped(name.to_owned()));
        Ok(delete.execute(&mut *self.db().await?).await?.rows_affected() == 1)
    }

    #[boxed]
    pub async fn users(&self) -> Result<Vec<Owner>> {
        let sql = "SELECT name, roles, scope FROM waybill.sys_user ORDER BY name";
        let users = sqlx::query_as(sql).fetch_all(&mut *self.db().await?).await?;
        Ok(self.restored(users).into_iter().map(owner).collect())
    }

    #[boxed]
    pub async fn user_by_token(&self, token: &str) -> Result<Option<Owner>> {
        let sql = "SELECT name, roles, scope FROM waybill.sys_user WHERE token_sha256 = $1";
        let user = sqlx::query_as(sql).bind(hash(token)).fetch_optional(&mut *self.db().await?).await?;
        Ok(self.restored(user).map(owner))
    }
}

fn hash(token: &str) -> Vec<u8> {
    Sha256::digest(token).to_vec()
}

fn owner((name, roles, scope): UserRow) -> Owner {
    let mut owner = Owner::new(name);
    (owner.roles, owner.scope) = (roles, scope.0);
    owner
}

/// The names in the scopes of the users and of the latest tasks. None are known where the ledger cannot be read.
pub async fn scope_names(db: &sqlx::PgPool) -> Vec<String> {
    let sql = "SELECT DISTINCT jsonb_object_keys(scope) FROM (
                   SELECT scope FROM waybill.sys_user
                   UNION ALL (SELECT scope FROM waybill.sys_task ORDER BY id DESC LIMIT 10000)) scopes";
    sqlx::query_scalar(sql).fetch_all(db).await.unwrap_or_default()
}
