//! The table's constraints and the template's ranges, as SQL about the row that a line would become.
//!
//! In that SQL `v` is the line, `t` the stored row with its key, and `s` says whether that was `found` and `changed`.

use sqlx::PgConnection;
use waybill_api::Result;

use super::repeats::{Claim, Token};
use crate::problem::Fault;
use crate::table::ImportMode;
use crate::table::catalog::{Column, ForeignKey, Table, Unique};
use crate::table::incoming::Incoming;
use crate::table::plan::Plan;
use crate::table::scope::Confines;
use crate::table::sql;
use crate::table::target::Target;
use crate::values::ColumnType;

/// A test's SQL gives one of these marks, or NULL where the row passes.
pub(super) const FAILED: char = 'x';
pub(super) const OUTSIDE_SCOPE: char = 'o';

pub(super) struct Test {
    pub columns: Vec<usize>,
    pub fault: Fault,
    pub sql: String,
    /// For a reference to the same table: the claim that may satisfy it, and the place of its own token.
    pub parent: Option<(usize, usize)>,
}

pub(super) struct Constraints<'p> {
    pub incoming: Incoming<'p>,
    /// Whether lines are matched with stored rows.
    pub matches: bool,
    pub tests: Vec<Test>,
    /// SQL for values that are compared across the file.
    pub tokens: Vec<String>,
    pub claims: Vec<Claim>,
}

pub(super) async fn gather<'p>(
    tx: &mut PgConnection,
    target: &Target,
    plan: &'p Plan,
    confines: &Confines,
) -> Result<Constraints<'p>> {
    let table = &plan.table;
    let any_row = format!("SELECT FROM {} LIMIT 1", table.only());
    let stored = table.readable() && sql::query(&any_row).fetch_optional(&mut *tx).await?.is_some();
    let matches = stored && plan.mode != ImportMode::Insert;
    // Only the columns that something is asked about are sent.
    let asked = |column: usize| {
        let lists =
            table.uniques.iter().map(|unique| &unique.columns).chain(table.checks.iter().map(|check| &check.columns));
        let mut lists = lists.chain(table.foreign_keys.iter().map(|key| &key.columns));
        let rules = &target.rules[column];
        let ruled =
            rules.min.is_some() || rules.max.is_some() || plan.key.contains(&column) || target.is_numbered(column);
        ruled || lists.any(|names| table.sources(names).is_some_and(|sources| sources.contains(&column)))
    };
    let incoming = Incoming::new(plan, |column| (matches && plan.mode == ImportMode::Upsert) || asked(column));
    let constraints = Constraints { incoming, matches, tests: Vec::new(), tokens: Vec::new(), claims: Vec::new() };
    let mut builder = Builder { plan, confines, constraints };
    builder.ranges(target);
    builder.numbered_columns();
    builder.checks();
    for (place, unique) in table.uniques.iter().enumerate() {
        builder.unique(place, unique, stored);
    }
    for key in &table.foreign_keys {
        let other = Table::load(tx, key.other).await?;
        builder.foreign_key(key, &other);
    }
    Ok(builder.constraints)
}

struct Builder<'p, 'c> {
    plan: &'p Plan,
    confines: &'c Confines,
    constraints: Constraints<'p>,
}

impl Builder<'_, '_> {
    fn add(&mut self, columns: Vec<usize>, fault: Fault, sql: String) {
        self.constraints.tests.push(Test { columns, fault, sql, parent: None });
    }

    fn ranges(&mut self, target: &Target) {
        for column in self.plan.slots.iter().map(|slot| slot.column) {
            let (rules, base) = (&target.rules[column], &self.plan.column(column).base);
            let given = self.constraints.incoming.given(column);
            let beyond = |(sign, end): (char, &Option<String>)| {
                Some(format!("{given} {sign} {}::{base}", sql::literal(end.as_ref()?)))
            };
            let outside: Vec<String> = [('<', &rules.min), ('>', &rules.max)].into_iter().filter_map(beyond).collect();
            if !outside.is_empty() {
                let fault = Fault::OutOfRange { min: rules.written.min.clone(), max: rules.written.max.clone() };
                self.add(vec![column], fault, failing(&sql::any(outside)));
            }
        }
    }

    /// A new row may not bring a number that the database hands out, and a stored row may not change it.
    fn numbered_columns(&mut self) {
        let plan = self.plan;
        for slot in plan.slots.iter().filter(|slot| slot.header.is_some() && plan.mode != ImportMode::Insert) {
            let (column, given) = (plan.column(slot.column), self.constraints.incoming.given(slot.column));
            let mut wrong = Vec::new();
            if !slot.inserted {
                wrong.push(format!("(NOT s.found AND {given} IS NOT NULL)"));
            }
            if (column.identity || !slot.inserted) && self.constraints.matches && plan.mode == ImportMode::Upsert {
                wrong.push(format!("{given} <> {}", column.of("t")));
            }
            if !wrong.is_empty() {
                self.add(vec![slot.column], Fault::IdentityValue, failing(&sql::any(wrong)));
            }
        }
    }

    fn checks(&mut self) {
        for check in &self.plan.table.checks {
            if let Some(columns) = self.foreseeable(&check.columns) {
                let broken = failing(&format!("NOT {}", self.over(&check.columns, &check.expression)));
                let fault = Fault::Check { constraint: check.name.clone(), expression: check.shown.clone() };
                self.add(columns, fault, format!("CASE WHEN {} THEN {broken} END", self.meets_constraints()));
            }
        }
    }

    fn unique(&mut self, place: usize, unique: &Unique, stored: bool) {
        let (plan, table) = (self.plan, &self.plan.table);
        let Some(columns) = self.foreseeable(&unique.columns) else { return };
        let positions = table.positions(&unique.columns).unwrap_or_default();
        let matched = plan.mode != ImportMode::Insert && table.unique_within(&plan.key) == Some(place);
        // Each term in the index, in the new row, and spelt for comparing.
        let terms: Vec<(String, String, String)> = if unique.plain {
            let term = |place: &usize| {
                let (column, value) = (plan.column(*place), self.value(*place));
                (column.of("o"), value.clone(), spelling(column, &value))
            };
            positions.iter().map(term).collect()
        } else {
            let term = |term: &String| {
                (format!("({term})"), self.over(&unique.columns, term), self.over(&unique.columns, term))
            };
            unique.terms.iter().map(term).collect()
        };
        let indexed = unique.predicate.iter().map(|predicate| self.over(&unique.columns, predicate));
        let filled =
            terms.iter().filter(|_| !unique.nulls_equal).map(|(_, value, _)| format!("num_nulls({value}) = 0"));
        let indexed = sql::all(indexed.chain(filled));

        // A key that matched no row cannot collide with one, unless the index is wider than the scope.
        if stored && !(matched && positions.len() == plan.key.len()) {
            let same = terms.iter().map(|(term, value, _)| match unique.nulls_equal {
                true => format!("({term} = {value} OR ({term} IS NULL AND {value} IS NULL))"),
                false => format!("{term} = {value}"),
            });
            let own =
                plan.key.iter().map(|key| format!("{} = {}", plan.column(*key).of("o"), plan.column(*key).of("t")));
            let another = self.constraints.matches.then(|| format!("({}) IS NOT TRUE", sql::all(own)));
            let sql = format!(
                "CASE WHEN {} AND {indexed} THEN (
                     SELECT CASE WHEN {} THEN '{FAILED}' ELSE '{OUTSIDE_SCOPE}' END FROM {} o WHERE {} LIMIT 1) END",
                self.meets_constraints(),
                self.confines.contain(table, table, "o"),
                table.only(),
                sql::all(same.chain(unique.predicate.iter().map(|predicate| format!("({predicate})"))).chain(another))
            );
            self.add(columns.clone(), Fault::KeyExists, sql);
        }

        let referenced =
            table.foreign_keys.iter().any(|key| key.to_self && is_same_set(&key.other_columns, &unique.columns));
        let alone = unique.plain && !unique.nulls_equal && !referenced && (matched || !self.constraints.matches);
        let slot = |column: &usize| {
            plan.slot(*column).filter(|_| plan.scope.contains(column) || has_one_spelling(plan.column(*column)))
        };
        let token = match positions
            .iter()
            .map(slot)
            .collect::<Option<Vec<usize>>>()
            .filter(|_| alone && !plan.keeps_blank_in(&positions))
        {
            Some(slots) => Token::Fields(slots),
            None => Token::Spelt(self.token(&indexed, terms.into_iter().map(|(_, _, spelt)| spelt))),
        };
        self.constraints.claims.push(Claim { unique: place, columns, token, matched });
    }

    fn foreign_key(&mut self, key: &ForeignKey, other: &Table) {
        let (plan, table) = (self.plan, &self.plan.table);
        let (Some(columns), Some(own), Some(referenced)) =
            (self.foreseeable(&key.columns), table.positions(&key.columns), other.positions(&key.other_columns))
        else {
            return;
        };
        if !other.readable()
            || columns.iter().all(|column| plan.slot(*column).is_none() && plan.column(*column).default.is_none())
        {
            return;
        }
        let values: Vec<String> = own.iter().map(|column| self.value(*column)).collect();
        let same = referenced
            .iter()
            .zip(&values)
            .map(|(column, value)| format!("{} = {value}", other.columns[*column].of("o")));
        let nulls = format!("num_nulls({})", sql::list(&values));
        // PostgreSQL's own check sees the rows that a policy hides, and those that a trigger adds.
        let unseen = other.row_security || (key.to_self && table.before_insert);
        let absent = failing(&if unseen { "false".into() } else { self.meets_constraints() });
        let changed = columns.iter().filter(|_| self.constraints.matches && plan.mode == ImportMode::Upsert);
        let changed = sql::any(changed.map(|column| self.constraints.incoming.changes(*column)));
        let sql = format!(
            "CASE WHEN s.found AND NOT ({changed}) THEN NULL
                  WHEN {nulls} = 0 THEN coalesce((
                      SELECT CASE WHEN NOT ({}) THEN '{FAILED}' ELSE '.' END FROM {} o WHERE {} LIMIT 1), {absent})
                  WHEN {} AND {nulls} < {} THEN {absent} END",
            self.confines.contain(table, other, "o"),
            other.only(),
            sql::all(same),
            key.full,
            values.len(),
        );
        let parent = if key.to_self { self.parent(key, &format!("{nulls} = 0")) } else { None };
        let table = key.other_name.clone();
        let fault = if parent.is_some() { Fault::ParentMissing { table } } else { Fault::ForeignKey { table } };
        self.constraints.tests.push(Test { columns, fault, sql, parent });
    }

    fn parent(&mut self, key: &ForeignKey, filled: &str) -> Option<(usize, usize)> {
        let table = &self.plan.table;
        let is_referenced = |unique: &Unique| unique.plain && is_same_set(&unique.columns, &key.other_columns);
        let claim = self.constraints.claims.iter().position(|claim| is_referenced(&table.uniques[claim.unique]))?;
        let spelt = table.uniques[self.constraints.claims[claim].unique].columns.iter().map(|name| {
            let parent = &table.columns[table.position(name)?];
            let child = table.position(&key.columns[key.other_columns.iter().position(|other| other == name)?])?;
            Some(spelling(parent, &format!("{}::{}", self.value(child), parent.base)))
        });
        let spelt: Vec<String> = spelt.collect::<Option<_>>()?;
        Some((claim, self.token(filled, spelt)))
    }

    fn token(&mut self, condition: &str, values: impl IntoIterator<Item = String>) -> usize {
        self.constraints.tokens.push(format!("CASE WHEN {condition} THEN ROW({})::text END", sql::list(values)));
        self.constraints.tokens.len() - 1
    }

    /// The columns that these are made from, unless one is made up afresh for each row.
    fn foreseeable(&self, names: &[String]) -> Option<Vec<usize>> {
        let known = |column: &usize| self.plan.slot(*column).is_some() || !self.plan.column(*column).volatile;
        self.plan.table.sources(names).filter(|columns| columns.iter().all(known))
    }

    /// SQL for whether the row is written with no trigger before its constraints.
    fn meets_constraints(&self) -> String {
        let table = &self.plan.table;
        format!("CASE WHEN s.found THEN s.changed AND {} ELSE {} END", !table.before_update, !table.before_insert)
    }

    /// SQL for a column of the row after the write.
    fn value(&self, place: usize) -> String {
        let (column, incoming) = (self.plan.column(place), &self.constraints.incoming);
        let value = match &column.formula {
            Some(formula) => self.over(&column.reads, formula),
            None if self.constraints.matches => {
                let stored =
                    if self.plan.mode == ImportMode::Upsert { incoming.updated(place) } else { column.of("t") };
                format!("CASE WHEN s.found THEN {stored} ELSE {} END", incoming.inserted(place, true))
            }
            None => incoming.inserted(place, true),
        };
        format!("({value})::{}", column.sized)
    }

    /// SQL for an expression from the catalog, which reads these columns, in the row after the write.
    fn over(&self, names: &[String], expression: &str) -> String {
        let named = self.plan.table.positions(names).unwrap_or_default().into_iter().map(|place| {
            let column = self.plan.column(place);
            let collation = column.collation.as_ref().map(|name| format!(" COLLATE {name}")).unwrap_or_default();
            format!("{}{collation} AS {}", self.value(place), column.quoted())
        });
        format!("(SELECT {expression} FROM (SELECT {}) r)", sql::list(named))
    }
}

fn failing(condition: &str) -> String {
    format!("CASE WHEN {condition} THEN '{FAILED}' END")
}

fn is_same_set(one: &[String], other: &[String]) -> bool {
    one.len() == other.len() && one.iter().all(|name| other.contains(name))
}

/// Whether equal values of the column are equal fields of a line.
fn has_one_spelling(column: &Column) -> bool {
    let varied = matches!(column.read_as(), ColumnType::Numeric(None) | ColumnType::TimestampTz(_));
    let constant_default = column.default_for_blank().is_some() && !column.volatile;
    let loose = column.type_name == "citext" || column.loose_collation.is_some();
    !(varied || constant_default || loose || column.read_as().needs_database())
}

/// SQL for a value in a form whose text is the same for equal values.
fn spelling(column: &Column, value: &str) -> String {
    match &*column.type_name {
        // Equal texts have no common spelling under such a collation, but they hash alike.
        _ if let Some(collation) = &column.loose_collation => {
            let hash = |seed| format!("hashtextextended({value}::text COLLATE {collation}, {seed})");
            format!("ARRAY[{}, {}]", hash(1), hash(2))
        }
        "interval" => format!("justify_interval({value})"),
        "citext" => format!("lower({value}::text)"),
        "numeric" => format!("trim_scale({value})"),
        "bpchar" => format!("{value}::text"),
        _ => value.to_owned(),
    }
}
