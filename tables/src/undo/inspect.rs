//! Finds out whether rows are still as an import left them, with nothing hanging on them.

use sqlx::{PgConnection, Row};
use waybill_api::{Error, Result, Scope};
use waybill_imports as imports;
use waybill_messages::{Diagnostic, Message};
use waybill_sheets::problem::Fault;

use crate::catalog::{Column, Referrer, Table, Unique};
use crate::dependents::{Dependents, RowState, ids_in};
use crate::import::incoming::Incoming;
use crate::import::plan::Plan;
use crate::import::scope::scope_value;
use crate::import::undo_record;
use crate::import::undo_record::{Kind, Records};
use crate::sql;

/// The statements of an undo, for the table as it is now.
pub(super) struct Inspector<'p> {
    pub plan: &'p Plan,
    pub children: Vec<Inspector<'p>>,
    /// The dependents besides its own children, which only the write can tell from other rows.
    pub others: Dependents,
    pub records: Records<'p>,
    pub now: Table,
    pub dependents: Dependents,
    pub in_scope: String,
    /// Whether `t` is the record's row, within the scope.
    pub same_row: String,
    /// The same for a record that is a line, if that alone shows that the row can go.
    pub same_line: Option<String>,
}

impl<'p> Inspector<'p> {
    pub async fn load(db: &mut PgConnection, plan: &'p Plan, scope: &Scope) -> Result<Self> {
        let mut inspector = Self::alone(db, plan, scope).await?;
        for child in &plan.children {
            inspector.children.push(Self::alone(db, &child.plan, &Scope::new()).await?);
        }
        Ok(inspector)
    }

    /// A child is found through its parent, and needs no scope.
    async fn alone(db: &mut PgConnection, plan: &'p Plan, scope: &Scope) -> Result<Self> {
        let table = &plan.table;
        let Some(now) = Table::named(db, Some(&table.schema), &table.name).await? else {
            return Err(impossible(message!(table_gone, table)));
        };
        if let Some(lost) = table.columns.iter().find(|column| now.position(&column.name).is_none()) {
            return Err(impossible(message!(column_lost_since, table, lost_name = quoted(&lost.name))));
        }
        let records = Records::new(plan, &now);
        let mut in_scope = Vec::new();
        for column in plan
            .scope
            .iter()
            .filter(|_| plan.link.is_empty())
            .filter_map(|column| now.position(&plan.column(*column).name))
        {
            let column = &now.columns[column];
            let missing = || impossible(message!(task_lacks_scope, column_name = column.name));
            in_scope.push(column.holds("t", scope_value(scope, &column.name).ok_or_else(missing)?));
        }
        let in_scope = sql::all(in_scope);
        let mut same_row = vec![records.same_id(), in_scope.clone()];
        let referrers = Referrer::all(db, &now).await?;
        let is_unsafe = |key: &&Referrer| (key.cascades_deletes || key.cascades_updates) && !key.is_seen_whole;
        if let Some(Referrer { name, .. }) = referrers.iter().find(is_unsafe) {
            return Err(impossible(message!(unseen_change_cascade, table, name)));
        }
        let dependents = Dependents::new(referrers, |table| Fault::ReferencedSince { table });
        let is_alike = |(then, now): (&Column, &Column)| (&then.name, &then.sized) == (&now.name, &now.sized);
        let is_as_then =
            now.columns.len() == table.columns.len() && table.columns.iter().zip(&now.columns).all(is_alike);
        let same_line = [records.same_line(&Incoming::new(plan, |_| true)), in_scope.clone()];
        let same_line = (is_as_then && dependents.is_empty() && !now.inherited && !plan.lacks_row_id())
            .then(|| sql::all(same_line));
        if now.inherited {
            // Its key does not hold across its heirs, so only a row as the import left it is the import's.
            same_row.push(format!(
                "({} OR NOT EXISTS (SELECT FROM {} t WHERE {}))",
                records.same_fingerprint(),
                now.quoted(),
                sql::all([records.same_id(), records.same_fingerprint()])
            ));
        }
        let mut others = dependents.clone();
        others.pass_over(|referrer| plan.children.iter().any(|child| child.is_link(referrer)));
        Ok(Self {
            plan,
            children: Vec::new(),
            others,
            records,
            now,
            dependents,
            in_scope,
            same_row: sql::all(same_row),
            same_line,
        })
    }

    /// The relation `v` over these records with its arrays, if all are lines and [`same_line`](Self::same_line) serves.
    pub fn lines<'r>(&self, records: impl Iterator<Item = &'r str>) -> Option<(String, Vec<sql::Texts<'r>>)> {
        self.same_line.as_ref()?;
        let (incoming, lines) = (Incoming::new(self.plan, |_| true), records.map(undo_record::line_in));
        Some((incoming.relation(), incoming.arrays(lines.collect::<Option<Vec<_>>>()?)))
    }

    /// How each record's row stands, in order.
    pub async fn inspect(&self, db: &mut PgConnection, records: &[&str]) -> sqlx::Result<Vec<RowState>> {
        self.inspect_by(&self.dependents, db, records).await
    }

    pub async fn inspect_by(
        &self,
        dependents: &Dependents,
        db: &mut PgConnection,
        records: &[&str],
    ) -> sqlx::Result<Vec<RowState>> {
        let gone = || RowState { id: 0, fault: Some(Fault::GoneSince), children: Vec::new(), takers: Vec::new() };
        let mut states: Vec<RowState> = records.iter().map(|_| gone()).collect();
        let arrays = self.records.arrays(records.iter().copied());
        for row in sql::query_with(&self.statement(dependents), &arrays).fetch_all(db).await? {
            let state = RowState { takers: ids_in(&row, 5)?, ..dependents.state(&row)? };
            let fault = if row.try_get(4)? { state.fault } else { Some(Fault::ChangedSince) };
            states[sql::place(&row)?] = RowState { fault, ..state };
        }
        // A deleted row can come back if nothing has taken its place.
        for (state, _) in states.iter_mut().zip(records).filter(|(_, record)| Kind::of(record).is_deleted()) {
            let is_taken = state.fault != Some(Fault::GoneSince) && !self.plan.lacks_row_id();
            *state = RowState { fault: is_taken.then_some(Fault::KeyExists), ..gone() };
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

    fn statement(&self, dependents: &Dependents) -> String {
        let records = &self.records;
        let moves = |referrer: &Referrer| {
            sql::any(referrer.referenced.iter().filter_map(|name| {
                let place = self.plan.table.position(name)?;
                let column = self.plan.column(place);
                Some(column.differs(&column.of("t"), &records.before(place)?))
            }))
        };
        // In other tables the reverse of the order of writing already puts a value's taker before its giver.
        let contested = self.now.uniques.iter().filter(|_| dependents.has_children());
        let takers = [sql::text_array([])].into_iter().chain(contested.filter_map(|unique| self.takers(unique)));
        format!(
            "SELECT v.n, {}, {}, {} FROM {} JOIN {} t ON {}",
            dependents.columns(|alias| records.id_of(alias), &records.is_inserted(), moves),
            self.untouched(),
            sql::join(takers, " || "),
            records.relation(),
            self.plan.table.quoted(),
            self.same_row
        )
    }

    /// SQL for the ids of the rows that now hold what `t` had in this index, if the import can have changed that.
    fn takers(&self, unique: &Unique) -> Option<String> {
        let records = &self.records;
        let before = |name: &String| records.before(self.plan.table.position(name)?);
        unique.columns.iter().find_map(before)?;
        let mut old_row = Vec::new();
        for name in &unique.columns {
            let column = Some(&self.now.columns[self.now.position(name)?]).filter(|column| column.can_select)?;
            old_row.push(format!("{} AS {}", before(name).unwrap_or_else(|| column.of("t")), column.quoted()));
        }
        let old = |expression: &String| format!("(SELECT {expression} FROM (SELECT {}) old)", sql::list(&old_row));
        let same = unique.terms.iter().zip(&unique.equalities).map(|(term, equality)| match unique.nulls_equal {
            true => equality.sql_with_nulls(term, &old(term)),
            false => equality.sql(term, &old(term)),
        });
        let holds = sql::all(same.chain(unique.predicate.iter().map(|predicate| format!("({predicate})"))));
        let (inserted, was_indexed) = (records.is_inserted(), sql::all(unique.predicate.iter().map(old)));
        let holders = format!("SELECT {} FROM {} o WHERE {holds}", records.id_of("o"), self.now.only());
        Some(format!("CASE WHEN {inserted} THEN NULL WHEN {was_indexed} THEN ARRAY({holders}) END"))
    }
}

fn is_filled(column: &Column) -> String {
    let default = column.default.as_deref().filter(|_| !column.volatile);
    // A default such as `now()` had another value when the column was added.
    let backfill = column.backfill.as_deref().map(sql::literal);
    column.differs(&column.of("t"), backfill.as_deref().or(default).unwrap_or("NULL"))
}

pub(super) fn impossible(cause: Message) -> Error {
    imports::abort(Diagnostic::new("cannot_undo", message!(cannot_undo, cause)))
}
