//! The foreign keys that point at a table.

use sqlx::{PgConnection, Row};
use waybill_api::Result;

use super::{Equality, Table};
use crate::sql::{self, ident};

// A key can point at the table, at one of its partitions or heirs, or at the table of which it is one.
const REFERRERS: &str = "
    SELECT c.relname::text,
           format('%s%I.%I', CASE c.relkind WHEN 'r' THEN 'ONLY ' END, n.nspname, c.relname),
           ARRAY(SELECT a.attname::text FROM unnest(k.conkey) WITH ORDINALITY u(attnum, place)
                 JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = u.attnum ORDER BY place),
           ARRAY(SELECT a.attname::text FROM unnest(k.confkey) WITH ORDINALITY u(attnum, place)
                 JOIN pg_attribute a ON a.attrelid = k.confrelid AND a.attnum = u.attnum ORDER BY place),
           c.oid = $1::oid,
           has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'),
           row_security_active(c.oid),
           k.confdeltype NOT IN ('a', 'r'),
           k.confupdtype NOT IN ('a', 'r'),
           array_to_json(ARRAY(
               SELECT json_build_object('operator', format('OPERATOR(%s.%s)', p.oprnamespace::regnamespace, p.oprname),
                                        'collation', nullif(a.attcollation, 0)::regcollation::text)
               FROM unnest(k.conpfeqop, k.confkey) WITH ORDINALITY u(operator, attnum, place)
               JOIN pg_operator p ON p.oid = u.operator
               JOIN pg_attribute a ON a.attrelid = k.confrelid AND a.attnum = u.attnum ORDER BY place))::text
    FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE k.contype = 'f' AND k.conparentid = 0 AND k.confrelid IN (
        WITH RECURSIVE family AS (SELECT $1::oid AS oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = oid)
        SELECT oid FROM family UNION SELECT pg_partition_ancestors($1::oid))
    ORDER BY c.relname, k.conname";

#[derive(Clone)]
pub(crate) struct Referrer {
    /// The table that has the key.
    pub name: String,
    pub referenced: Vec<String>,
    pub is_self: bool,
    pub is_readable: bool,
    /// Whether this role sees every row of it.
    pub is_seen_whole: bool,
    /// Whether PostgreSQL would change its rows. A key that does not guards them by itself, seen or not.
    pub cascades_deletes: bool,
    pub cascades_updates: bool,
    from: String,
    columns: Vec<String>,
    equalities: Vec<Equality>,
}

impl Referrer {
    pub async fn all(db: &mut PgConnection, table: &Table) -> Result<Vec<Self>> {
        let mut referrers = Vec::new();
        for row in sql::query(REFERRERS).bind(table.oid).fetch_all(db).await? {
            let (is_readable, is_filtered): (bool, bool) = (row.try_get(5)?, row.try_get(6)?);
            referrers.push(Self {
                name: row.try_get(0)?,
                from: row.try_get(1)?,
                columns: row.try_get(2)?,
                referenced: row.try_get(3)?,
                is_self: row.try_get(4)?,
                is_readable,
                is_seen_whole: is_readable && !is_filtered,
                cascades_deletes: row.try_get(7)?,
                cascades_updates: row.try_get(8)?,
                equalities: serde_json::from_str(row.try_get(9)?)?,
            });
        }
        Ok(referrers)
    }

    /// Whether it is the key of these columns of this table.
    pub fn is<'n>(&self, table: &str, columns: impl Iterator<Item = &'n String>) -> bool {
        self.name == table && columns.eq(self.columns.iter())
    }

    /// `FROM` and `WHERE` for the rows `c` that refer to the row `t`.
    pub fn rows(&self) -> String {
        let pairs = self.columns.iter().zip(&self.referenced).zip(&self.equalities);
        let refers = sql::all(pairs.map(|((child, parent), equality)| {
            equality.sql(&format!("t.{}", ident(parent)), &format!("c.{}", ident(child)))
        }));
        format!("FROM {} c WHERE {refers}", self.from)
    }
}
