//! How the stored rows stand that are to be deleted or marked. Lines are those of the plan for removals.

use sqlx::{PgConnection, Row};
use waybill_api::Result;
use waybill_sheets::problem::Fault;
use waybill_sheets::{Notice, words};
use xxhash_rust::xxh3::xxh3_128;

use super::incoming::Incoming;
use super::plan::Plan;
use crate::catalog::Referrer;
use crate::children_first::{ChildrenFirst, RowState};
use crate::{files, sql};

pub(crate) struct Removals {
    pub plan: Plan,
    referrers: Vec<Referrer>,
}

pub(crate) struct Standing {
    /// Its fault is that a row of another table refers to it.
    pub state: RowState,
    pub fingerprint: String,
    /// Its `xmin`.
    pub version: String,
}

/// What tells a stored row from the others, from its [identity](Plan::identity).
pub(crate) fn id_of(identity: &str) -> u128 {
    xxh3_128(identity.as_bytes())
}

impl Removals {
    /// Refuses a delete that could cascade to rows which the role does not see.
    pub async fn load(tx: &mut PgConnection, plan: &Plan) -> Result<Self> {
        let mut referrers = if plan.deletes() { Referrer::all(tx, &plan.table).await? } else { Vec::new() };
        if let Some(Referrer { name, .. }) = referrers.iter().find(|key| key.cascades_deletes && !key.is_seen_whole) {
            let table = &plan.table;
            let message = words!(
                "a delete from {table} would cascade to {name}, of which this database role cannot see every row",
                "从 {table} 删除会级联到 {name}，而此数据库角色无法看到其中的所有行"
            );
            return Err(files::abort(Notice::new("permission", message)));
        }
        let cascading = referrers.iter().find(|key| key.cascades_deletes);
        if let Some(Referrer { name, .. }) = cascading.filter(|_| plan.table.columns.iter().all(|it| !it.can_update)) {
            let message = words!(
                "no permission to lock the rows, which keeps a delete from cascading to {name}",
                "没有权限锁定这些行，因此无法阻止删除级联到 {name}"
            );
            return Err(files::abort_for("permission", message, format!("GRANT UPDATE ON {}", plan.table.quoted())));
        }
        referrers.retain(|referrer| referrer.is_readable);
        Ok(Self { plan: plan.for_removals(), referrers })
    }

    pub fn is_referenced(&self) -> bool {
        !self.referrers.is_empty()
    }

    /// Whether a row must be locked while it is looked at, as PostgreSQL would not refuse to delete it.
    pub fn cascades(&self) -> bool {
        self.referrers.iter().any(|referrer| referrer.cascades_deletes)
    }

    /// Whether rows must go in an order.
    pub fn has_children(&self) -> bool {
        self.referrers.iter().any(|referrer| referrer.is_self)
    }

    pub fn children_first<T>(&self) -> ChildrenFirst<T> {
        ChildrenFirst::new(self.has_children().then(|| Fault::Referenced { table: self.plan.table.name.clone() }))
    }

    pub fn incoming(&self) -> Incoming<'_> {
        Incoming::new(&self.plan, |column| self.plan.key.contains(&column))
    }

    /// How each line's row stands, if it is there.
    pub async fn inspect(&self, tx: &mut PgConnection, lines: &[&str]) -> sqlx::Result<Vec<Option<Standing>>> {
        let (plan, incoming) = (&self.plan, self.incoming());
        let (mut first_referrer, mut children) = (vec!["NULL::int".to_owned()], vec![sql::text_array([])]);
        for (place, referrer) in self.referrers.iter().enumerate() {
            match referrer.is_self {
                true => children.push(format!("ARRAY(SELECT {} {})", plan.identity("c"), referrer.rows())),
                false => first_referrer.push(format!("CASE WHEN EXISTS (SELECT {}) THEN {place} END", referrer.rows())),
            }
        }
        let statement = format!(
            "SELECT v.n, s.* FROM {}, LATERAL (SELECT {}, coalesce({}), {}, {}, t.xmin::text FROM {} t WHERE {} LIMIT 1) s",
            incoming.relation(),
            plan.identity("t"),
            sql::list(first_referrer),
            sql::join(children, " || "),
            plan.fingerprint(),
            plan.table.quoted(),
            incoming.same_key()
        );
        let mut standings: Vec<Option<Standing>> = lines.iter().map(|_| None).collect();
        for row in sql::query_with(&statement, &incoming.arrays(lines.iter().copied())).fetch_all(tx).await? {
            let referrer = row.try_get::<Option<i32>, _>(2)?.and_then(|place| self.referrers.get(place as usize));
            let state = RowState {
                id: id_of(row.try_get(1)?),
                fault: referrer.map(|referrer| Fault::Referenced { table: referrer.name.clone() }),
                children: row.try_get::<Vec<String>, _>(3)?.iter().map(|child| id_of(child)).collect(),
                takers: Vec::new(),
            };
            standings[sql::place(&row)?] =
                Some(Standing { state, fingerprint: row.try_get(4)?, version: row.try_get(5)? });
        }
        Ok(standings)
    }
}
