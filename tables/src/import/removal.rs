//! How the stored rows stand that are to be deleted or marked. Lines are those of the plan for removals.

use sqlx::{PgConnection, Row};
use waybill_api::Result;
use waybill_imports as imports;
use waybill_messages::Diagnostic;
use waybill_sheets::problem::Fault;

use super::incoming::Incoming;
use super::plan::Plan;
use crate::catalog::{Referrer, Table};
use crate::dependents::{Dependents, RowState};
use crate::sql;

pub(crate) struct Removals {
    pub plan: Plan,
    pub dependents: Dependents,
}

pub(crate) struct Inspected {
    /// Its fault is that a row of another table refers to it.
    pub state: RowState,
    pub fingerprint: String,
    /// Its `xmin`.
    pub version: String,
}

/// Refuses a delete that could cascade to rows which the role does not see.
pub(crate) fn dependents(table: &Table, referrers: Vec<Referrer>) -> Result<Dependents> {
    if let Some(Referrer { name, .. }) = referrers.iter().find(|key| key.cascades_deletes && !key.is_seen_whole) {
        return Err(imports::abort(Diagnostic::new("permission", message!(unseen_cascade, table, name))));
    }
    let cascading = referrers.iter().find(|key| key.cascades_deletes);
    if let Some(Referrer { name, .. }) = cascading.filter(|_| table.columns.iter().all(|it| !it.can_update)) {
        let message = message!(no_right_to_lock, name);
        return Err(imports::abort_for("permission", message, format!("GRANT UPDATE ON {}", table.quoted())));
    }
    Ok(Dependents::new(referrers, |table| Fault::Referenced { table }))
}

impl Removals {
    pub async fn load(tx: &mut PgConnection, plan: &Plan) -> Result<Self> {
        let table = &plan.table;
        let mut dependents =
            dependents(table, if plan.deletes() { Referrer::all(tx, table).await? } else { Vec::new() })?;
        // A record's children go with it.
        dependents.pass_over(|referrer| plan.children.iter().any(|child| child.is_link(referrer)));
        Ok(Self { plan: plan.for_removals(), dependents })
    }

    pub fn incoming(&self) -> Incoming<'_> {
        Incoming::of_key(&self.plan)
    }

    /// How each line's row stands, if it is there.
    pub async fn inspect(&self, tx: &mut PgConnection, lines: &[&str]) -> sqlx::Result<Vec<Option<Inspected>>> {
        let (plan, incoming) = (&self.plan, self.incoming());
        let statement = format!(
            "SELECT v.n, s.* FROM {}, LATERAL (SELECT {}, {}, t.xmin::text FROM {} t WHERE {} LIMIT 1) s",
            incoming.relation(),
            self.dependents.columns(|alias| plan.identity(alias), "true", |_| "false".into()),
            plan.fingerprint(),
            plan.table.quoted(),
            incoming.same_key()
        );
        let mut inspections: Vec<Option<Inspected>> = lines.iter().map(|_| None).collect();
        for row in sql::query_with(&statement, &incoming.arrays(lines.iter().copied())).fetch_all(tx).await? {
            let state = self.dependents.state(&row)?;
            inspections[sql::place(&row)?] =
                Some(Inspected { state, fingerprint: row.try_get(4)?, version: row.try_get(5)? });
        }
        Ok(inspections)
    }
}
