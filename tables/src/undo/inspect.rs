//! Finds out whether rows are still as an import left them, with nothing hanging on them.

use sqlx::{PgConnection, Row};
use waybill_api::{Error, Result, Scope};
use waybill_sheets::problem::Fault;
use xxhash_rust::xxh3::xxh3_128;

use crate::catalog::{Column, Equality, Table};
use crate::files;
use crate::import::plan::Plan;
use crate::import::scope::scope_value;
use crate::import::undo_record::Records;
use crate::sql::{self, ident};
use waybill_sheets::{Notice, words};

// A key can point at the table, at one of its partitions, or at the table of which it is one.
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
           k.confdeltype NOT IN ('a', 'r') OR k.confupdtype NOT IN ('a', 'r'),
           array_to_json(ARRAY(
               SELECT json_build_object('operator', format('OPERATOR(%s.%s)', p.oprnamespace::regnamespace, p.oprname),
                                        'collation', nullif(a.attcollation, 0)::regcollation::text)
               FROM unnest(k.conpfeqop, k.confkey) WITH ORDINALITY u(operator, attnum, place)
               JOIN pg_operator p ON p.oid = u.operator
               JOIN pg_attribute a ON a.attrelid = k.confrelid AND a.attnum = u.attnum ORDER BY place))::text
    FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE k.contype = 'f' AND k.conparentid = 0 AND k.confrelid IN (
        SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid) UNION SELECT pg_partition_ancestors($1::oid))
    ORDER BY c.relname, k.conname";

/// A foreign key that points at the table.
struct Referrer {
    name: String,
    from: String,
    columns: Vec<String>,
    referenced: Vec<String>,
    equalities: Vec<Equality>,
    is_self: bool,
}

/// The statements of an undo, for the table as it is now.
pub(super) struct Inspector<'p> {
    plan: &'p Plan,
    pub records: Records<'p>,
    pub now: Table,
    referrers: Vec<Referrer>,
    /// Whether `t` is the record's row, within the scope.
    pub same_row: String,
}

/// How a record's row stands.
pub(super) struct RowState {
    pub id: u128,
    pub fault: Option<Fault>,
    /// The rows of the same table that refer to it.
    pub children: Vec<u128>,
}

impl<'p> Inspector<'p> {
    pub async fn load(db: &mut PgConnection, plan: &'p Plan, scope: &Scope) -> Result<Self> {
        let table = &plan.table;
        let Some(now) = Table::named(db, Some(&table.schema), &table.name).await? else {
            return Err(impossible(format!("the table {table} no longer exists")));
        };
        if let Some(lost) = table.columns.iter().find(|column| now.position(&column.name).is_none()) {
            return Err(impossible(format!("{table} has lost its column {:?} since the import", lost.name)));
        }
        let records = Records::new(plan, &now);
        let mut same_row = vec![records.same_id()];
        for column in plan.scope.iter().filter_map(|column| now.position(&plan.column(*column).name)) {
            let column = &now.columns[column];
            let missing = || impossible(format!("the task has no scope `{}`", column.name));
            same_row.push(column.holds("t", scope_value(scope, &column.name).ok_or_else(missing)?));
        }
        let mut referrers = Vec::new();
        for row in sql::query(REFERRERS).bind(now.oid).fetch_all(db).await? {
            let name: String = row.try_get(0)?;
            let (readable, filtered, cascades): (bool, bool, bool) =
                (row.try_get(5)?, row.try_get(6)?, row.try_get(7)?);
            // A key that does not cascade guards its rows by itself, seen or not.
            if cascades && (filtered || !readable) {
                return Err(impossible(format!(
                    "a change to {table} would cascade to {name}, of which this database role cannot see every row"
                )));
            }
            if readable {
                let (from, columns, referenced) = (row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
                let equalities = serde_json::from_str(row.try_get(8)?)?;
                referrers.push(Referrer { name, from, columns, referenced, equalities, is_self: row.try_get(4)? });
            }
        }
        if now.inherited {
            // Its key does not hold across its heirs, so only a row as the import left it is the import's.
            same_row.push(format!(
                "({} OR NOT EXISTS (SELECT FROM {} t WHERE {}))",
                records.same_fingerprint(),
                now.quoted(),
                sql::all([records.same_id(), records.same_fingerprint()])
            ));
        }
        Ok(Self { plan, records, now, referrers, same_row: sql::all(same_row) })
    }

    /// How each record's row stands, in order.
    pub async fn inspect(&self, db: &mut PgConnection, records: &[&str]) -> sqlx::Result<Vec<RowState>> {
        let gone = || RowState { id: 0, fault: Some(Fault::GoneSince), children: Vec::new() };
        let mut states: Vec<RowState> = records.iter().map(|_| gone()).collect();
        let arrays = self.records.arrays(records.iter().copied());
        for row in sql::query_with(&self.statement(), &arrays).fetch_all(db).await? {
            let referrer = row.try_get::<Option<i32>, _>(3)?.and_then(|place| self.referrers.get(place as usize));
            let referenced = referrer.map(|referrer| Fault::ReferencedSince { table: referrer.name.clone() });
            states[sql::place(&row)?] = RowState {
                id: xxh3_128(row.try_get::<&str, _>(1)?.as_bytes()),
                fault: if row.try_get(2)? { referenced } else { Some(Fault::ChangedSince) },
                children: row.try_get::<Vec<String>, _>(4)?.iter().map(|child| xxh3_128(child.as_bytes())).collect(),
            };
        }
        Ok(states)
    }

    /// SQL for whether `t` is as the import left it.
    pub fn untouched(&self) -> String {
        let (records, inserted) = (&self.records, self.records.is_inserted());
        // A value put into a column that was added since is an edit too, and a delete would destroy it.
        let added = self.now.columns.iter().filter(|column| self.plan.table.position(&column.name).is_none());
        let filled = sql::any(added.filter(|column| !column.generated).map(is_filled));
        format!("{} AND NOT ({inserted} AND ({filled}))", records.same_fingerprint())
    }

    pub fn is_referenced(&self) -> bool {
        !self.referrers.is_empty()
    }

    fn statement(&self) -> String {
        let records = &self.records;
        let inserted = records.is_inserted();
        let untouched = self.untouched();
        let (mut first_referrer, mut children) = (vec!["NULL::int".to_owned()], vec![sql::text_array([])]);
        for (place, referrer) in self.referrers.iter().enumerate() {
            let pairs = referrer.columns.iter().zip(&referrer.referenced).zip(&referrer.equalities);
            let refers = sql::all(pairs.map(|((child, parent), equality)| {
                equality.sql(&format!("t.{}", ident(parent)), &format!("c.{}", ident(child)))
            }));
            let rows = format!("FROM {} c WHERE {refers}", referrer.from);
            let moves = sql::any(referrer.referenced.iter().filter_map(|name| {
                let place = self.plan.table.position(name)?;
                let column = self.plan.column(place);
                Some(column.differs(&column.of("t"), &records.before(place)?))
            }));
            let matters = if referrer.is_self {
                children.push(format!("CASE WHEN {inserted} THEN ARRAY(SELECT {} {rows}) END", records.id_of("c")));
                format!("NOT {inserted} AND ({moves})")
            } else {
                format!("({inserted} OR {moves})")
            };
            first_referrer.push(format!("CASE WHEN {matters} AND EXISTS (SELECT {rows}) THEN {place} END"));
        }
        format!(
            "SELECT v.n, {}, {untouched}, coalesce({}), {} FROM {} JOIN {} t ON {}",
            records.id_of("t"),
            sql::list(first_referrer),
            sql::join(children, " || "),
            records.relation(),
            self.plan.table.quoted(),
            self.same_row
        )
    }

    /// The fault of a row whose children stay, if the table refers to itself.
    pub fn referenced_within(&self) -> Option<Fault> {
        let referrer = self.referrers.iter().find(|referrer| referrer.is_self)?;
        Some(Fault::ReferencedSince { table: referrer.name.clone() })
    }
}

fn is_filled(column: &Column) -> String {
    let default = column.default.as_deref().filter(|_| !column.volatile);
    // A default such as `now()` had another value when the column was added.
    let backfill = column.backfill.as_deref().map(sql::literal);
    column.differs(&column.of("t"), backfill.as_deref().or(default).unwrap_or("NULL"))
}

fn impossible(cause: String) -> Error {
    files::abort(Notice::new("cannot_undo", words!("cannot undo: {cause}", "无法撤销（{cause}）")))
}
