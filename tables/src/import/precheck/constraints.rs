//! The table's constraints and the template's ranges, as SQL about the row that a line would become.
//!
//! In that SQL `v` is the line, `t` the stored row with its key, and `s` says whether that was `found` and `changed`.

use sqlx::{PgConnection, Row};
use waybill_api::Result;
use waybill_sheets::problem::Fault;
use waybill_sheets::values::ColumnType;

use super::claims::{Claim, Token};
use crate::catalog::{Equality, ForeignKey, Table, Unique};
use crate::import::incoming::Incoming;
use crate::import::plan::Plan;
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;
use crate::sql;

/// A test's SQL gives one of these marks, or NULL where the row passes.
pub(super) const FAILED: char = 'x';
pub(super) const OUTSIDE_SCOPE: char = 'o';
/// The row that is referred to was not found, and yet the write may succeed.
pub(super) const UNSEEN: char = '?';

const IS_WRITTEN: &str = "(s.changed OR NOT s.found)";

pub(super) struct Test {
    pub columns: Vec<usize>,
    pub fault: Fault,
    pub sql: String,
    /// Whether it is the table's, which a trigger may help a row to meet, and not the import's own.
    pub is_constraint: bool,
    /// For a reference to the same table: the claim that may satisfy it, and the place of its own token.
    pub parent: Option<(usize, usize)>,
    /// For a unique index whose values the import may free: the place of the token that names the row which holds one.
    pub holder: Option<usize>,
    /// Whether it is that of the key's own index.
    pub is_key: bool,
}

pub(super) struct Constraints<'p> {
    pub incoming: Incoming<'p>,
    /// Whether lines are matched with stored rows.
    pub matches: bool,
    /// The size of the table with its partitions, if lines are matched.
    pub table_bytes: u64,
    pub tests: Vec<Test>,
    /// SQL for values that are compared across the file.
    pub tokens: Vec<String>,
    pub claims: Vec<Claim>,
    /// The tables whose rows this role cannot see all of, so that a foreign key to them is left to the write.
    pub unseen: Vec<String>,
}

impl Constraints<'_> {
    /// Whether a row may pass only because the import removes or changes another.
    pub fn has_conflicts(&self) -> bool {
        self.tests.iter().any(|test| test.holder.is_some())
    }
    /// Whether the probe has nothing to tell of a line that equals a stored row, but that it does.
    pub fn passes_unchanged(&self, plan: &Plan) -> bool {
        self.matches
            && !plan.table.inherited
            && plan.slots.iter().all(|slot| slot.formula.as_ref().is_none_or(|formula| formula.is_for_insert))
            && plan.inputs.is_empty()
            && self.tests.iter().all(|test| !matches!(test.fault, Fault::OutOfRange { .. }) && test.parent.is_none())
            && self.claims.iter().all(|claim| !claim.matched || matches!(claim.token, Token::Fields(_)))
            && plan.key.iter().all(|column| plan.slot(*column).is_some())
    }
}

pub(super) async fn gather<'p>(
    tx: &mut PgConnection,
    target: &Target,
    plan: &'p Plan,
    scope_filter: &ScopeFilter,
) -> Result<Constraints<'p>> {
    let table = &plan.table;
    let any_row =
        format!("SELECT {} FROM {} LIMIT 1", crate::import::table_scan::table_bytes(table.oid), table.quoted());
    let size = if table.readable() { sql::query(&any_row).fetch_optional(&mut *tx).await? } else { None };
    let (stored, table_bytes) = (size.is_some(), size.and_then(|row| row.try_get::<i64, _>(0).ok()).unwrap_or(0));
    let matches = stored && plan.mode.finds_rows();
    // Only the columns that something is asked about are sent.
    let asked = |column: usize| {
        let lists =
            table.uniques.iter().map(|unique| &unique.columns).chain(table.checks.iter().map(|check| &check.columns));
        let mut lists = lists.chain(table.foreign_keys.iter().map(|key| &key.columns));
        let rules = &target.rules[column];
        let ruled =
            rules.min.is_some() || rules.max.is_some() || plan.key.contains(&column) || target.is_numbered(column);
        let is_checked = target.shaping.checks.iter().any(|(check, _)| check.sources(table).contains(&column));
        ruled
            || is_checked
            || plan.formula(column).is_some()
            || lists.any(|names| table.sources(names).is_some_and(|sources| sources.contains(&column)))
    };
    let incoming = Incoming::new(plan, |column| (matches && plan.mode.updates()) || asked(column));
    let constraints = Constraints {
        incoming,
        matches,
        table_bytes: table_bytes.unsigned_abs(),
        tests: Vec::new(),
        tokens: Vec::new(),
        claims: Vec::new(),
        unseen: Vec::new(),
    };
    let mut builder = Builder { plan, scope_filter, constraints };
    builder.formulas();
    builder.ranges(target);
    if plan.mode.deletes_found() {
        plan.key_unique().into_iter().for_each(|place| builder.unique(place, &table.uniques[place], false));
        return Ok(builder.constraints);
    }
    builder.numbered_columns();
    builder.primary_key();
    builder.rules(target);
    builder.checks();
    builder.replaced_by(target);
    for (place, unique) in table.uniques.iter().enumerate() {
        builder.unique(place, unique, stored);
    }
    for key in table.foreign_keys.iter().filter(|key| table.positions(&key.columns).as_ref() != Some(&plan.link)) {
        let other = Table::load(tx, key.other).await?;
        builder.foreign_key(key, &other);
    }
    Ok(builder.constraints)
}

struct Builder<'p, 'c> {
    plan: &'p Plan,
    scope_filter: &'c ScopeFilter,
    constraints: Constraints<'p>,
}

impl Builder<'_, '_> {
    fn add(&mut self, columns: Vec<usize>, fault: Fault, sql: String) -> &mut Test {
        let is_constraint = !matches!(
            fault,
            Fault::OutOfRange { .. } | Fault::IdentityValue | Fault::PrimaryKeyChange | Fault::Rule { .. }
        );
        let tests = &mut self.constraints.tests;
        let place = tests.len();
        tests.push(Test { columns, fault, sql, is_constraint, parent: None, holder: None, is_key: false });
        &mut tests[place]
    }

    /// Each derived value is worked out, so that an error in it fails its row here.
    fn formulas(&mut self) {
        let plan = self.plan;
        for slot in &plan.slots {
            let column = plan.column(slot.column);
            if slot.formula.is_none() || self.foreseeable(std::slice::from_ref(&column.name)).is_none() {
                continue;
            }
            let nulls = format!("num_nulls({}::{})", self.value(slot.column), column.declared);
            let empty = failing(&format!("{nulls} > {}", u8::from(!column.not_null)));
            self.add(
                plan.underived([slot.column]),
                Fault::Required,
                format!("CASE WHEN {IS_WRITTEN} THEN {empty} END"),
            );
        }
    }

    /// A row with no value in such a column would be replaced by no later file.
    fn replaced_by(&mut self, target: &Target) {
        for column in target.replace_by.iter().filter(|column| self.plan.formula(**column).is_some()) {
            let empty = failing(&format!("num_nulls({}) > 0", self.value(*column)));
            self.add(self.plan.underived([*column]), Fault::Required, empty).is_constraint = false;
        }
    }

    fn rules(&mut self, target: &Target) {
        let (plan, table) = (self.plan, &self.plan.table);
        for (check, message) in &target.shaping.checks {
            let columns = plan.underived(check.sources(table));
            let broken = failing(&format!(
                "NOT {}::boolean",
                self.constraints.incoming.derived(check, |column| self.value(column))
            ));
            let fault = Fault::Rule { message: message.clone() };
            self.add(columns, fault, format!("CASE WHEN {IS_WRITTEN} THEN {broken} END"));
        }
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
        for slot in plan.slots.iter().filter(|slot| slot.is_given() && plan.mode.finds_rows()) {
            let (column, given) = (plan.column(slot.column), self.constraints.incoming.given(slot.column));
            let mut wrong = Vec::new();
            if !slot.inserted {
                wrong.push(format!("(NOT s.found AND {given} IS NOT NULL)"));
            }
            if (column.identity || !slot.inserted) && self.constraints.matches && plan.mode.updates() {
                wrong.push(format!("{given} <> {}", column.of("t")));
            }
            if !wrong.is_empty() {
                self.add(vec![slot.column], Fault::IdentityValue, failing(&sql::any(wrong)));
            }
        }
    }

    /// A row that is found by another key may not bring another primary key.
    fn primary_key(&mut self) {
        let plan = self.plan;
        for slot in plan.slots.iter().filter(|_| self.constraints.matches && plan.mode.updates()).collect::<Vec<_>>() {
            let is_given = slot.is_given() && slot.inserted && !plan.column(slot.column).identity;
            if is_given && plan.table.is_in_primary_key(slot.column) && !plan.key.contains(&slot.column) {
                let changes = format!("s.found AND {}", self.constraints.incoming.contradicts(slot.column));
                self.add(vec![slot.column], Fault::PrimaryKeyChange, failing(&changes));
            }
        }
    }

    fn checks(&mut self) {
        for check in &self.plan.table.checks {
            if let Some(columns) = self.foreseeable(&check.columns) {
                let broken = failing(&format!("NOT {}", self.over(&check.columns, &check.expression)));
                let fault = Fault::Check { constraint: check.name.clone(), expression: check.shown.clone() };
                self.add(columns, fault, format!("CASE WHEN {IS_WRITTEN} THEN {broken} END"));
            }
        }
    }

    fn unique(&mut self, place: usize, unique: &Unique, stored: bool) {
        let (plan, table) = (self.plan, &self.plan.table);
        let Some(columns) = self.foreseeable(&unique.columns) else { return };
        let positions = table.positions(&unique.columns).unwrap_or_default();
        let is_key = plan.key_unique() == Some(place);
        let matched = is_key && plan.mode.finds_rows();
        // Each term in the index, and in the new row.
        let terms: Vec<(String, String)> = if unique.plain {
            positions.iter().map(|place| (plan.column(*place).of("o"), self.value(*place))).collect()
        } else {
            unique.terms.iter().map(|term| (term.clone(), self.over(&unique.columns, term))).collect()
        };
        let compared = || terms.iter().zip(&unique.equalities);
        // Two rows that find the same stored row compete for it, also if one takes it out of a partial index.
        let indexed =
            unique.predicate.iter().filter(|_| !matched).map(|predicate| self.over(&unique.columns, predicate));
        let filled = terms.iter().filter(|_| !unique.nulls_equal).map(|(_, value)| format!("num_nulls({value}) = 0"));
        let indexed = sql::all(indexed.chain(filled));

        // A key that matched no row cannot collide with one, unless the index is wider than the scope.
        let is_within_record = !plan.link.is_empty() && plan.link.iter().all(|column| positions.contains(column));
        if stored && !is_within_record && !(matched && plan.key.iter().all(|column| positions.contains(column))) {
            let same = compared().map(|((term, value), equality)| match unique.nulls_equal {
                true => equality.sql_with_nulls(term, value),
                false => equality.sql(term, value),
            });
            let another = self.constraints.matches.then(|| {
                format!("(s.found AND {}) IS NOT TRUE", plan.same_key("o", |column| plan.column(column).of("t")))
            });
            // Whether a row of the same record gives its value up in time shows at the write.
            let siblings =
                plan.link.iter().map(|it| plan.column(*it).equality().sql(&plan.column(*it).of("o"), &self.value(*it)));
            let outside = (!plan.link.is_empty()).then(|| format!("({}) IS NOT TRUE", sql::all(siblings)));
            let staying = plan
                .replacement
                .as_ref()
                .map(|replaced| format!("NOT EXISTS (SELECT FROM (SELECT o.*) t WHERE {})", replaced.condition));
            let predicate = unique.predicate.iter().map(|predicate| format!("({predicate})"));
            let holds = sql::all(same.chain(predicate).chain(another).chain(outside).chain(staying));
            let of_holder = |value: String| {
                let holder = format!("SELECT {value} FROM {} o WHERE {holds} LIMIT 1", table.only());
                format!("CASE WHEN {IS_WRITTEN} AND {indexed} THEN ({holder}) END")
            };
            let is_marked = plan.missing.iter().any(|fixed| positions.contains(&fixed.column));
            let is_updated = plan.updated().any(|column| columns.contains(&column) || positions.contains(&column));
            let holder = (!matched && plan.link.is_empty() && (plan.deletes() || is_marked || is_updated)).then(|| {
                self.constraints.tokens.push(of_holder(plan.identity("o")));
                self.constraints.tokens.len() - 1
            });
            let inside = self.scope_filter.contain(table, table, "o");
            let sql = of_holder(format!("CASE WHEN {inside} THEN '{FAILED}' ELSE '{OUTSIDE_SCOPE}' END"));
            let test = self.add(columns.clone(), Fault::KeyExists, sql);
            (test.holder, test.is_key) = (holder, is_key);
        }

        if !plan.link.is_empty() {
            return;
        }
        let referenced =
            table.foreign_keys.iter().any(|key| key.to_self && is_same_set(&key.other_columns, &unique.columns));
        let is_strict = unique.plain && !unique.nulls_equal && !unique.equalities.iter().any(Equality::is_loose);
        let alone = is_strict && !referenced && (matched || !self.constraints.matches);
        let slot = |column: &usize| {
            let is_spelt = plan.scope.contains(column) || has_one_spelling(plan, *column);
            plan.slot(*column).filter(|_| is_spelt && plan.formula(*column).is_none())
        };
        let token = match positions
            .iter()
            .map(slot)
            .collect::<Option<Vec<usize>>>()
            .filter(|_| alone && !plan.keeps_blank_in(&positions))
        {
            Some(slots) => Token::Fields(slots),
            None => {
                Token::Spelt(self.token(&indexed, compared().map(|((_, value), equality)| equality.spelling(value))))
            }
        };
        let columns = if matched { table.positions(&unique.key_columns()).unwrap_or(columns) } else { columns };
        let slots = columns.iter().filter_map(|column| plan.slot(*column)).collect();
        self.constraints.claims.push(Claim { unique: place, columns, slots, token, is_key, matched });
    }

    fn foreign_key(&mut self, key: &ForeignKey, other: &Table) {
        let (plan, table) = (self.plan, &self.plan.table);
        let (Some(columns), Some(own), Some(referenced)) =
            (self.foreseeable(&key.columns), table.positions(&key.columns), other.positions(&key.other_columns))
        else {
            return;
        };
        if columns.iter().all(|column| plan.slot(*column).is_none() && plan.column(*column).default.is_none()) {
            return;
        }
        // PostgreSQL's own check sees the rows that a policy hides. A guard does not, and then fails the row.
        let is_guarded = plan.guards.iter().any(|guard| guard.columns == own);
        let scope = self.scope_filter.in_other(table, other).into_iter().filter_map(|(it, _)| other.position(&it.name));
        let is_readable = other.can_read(referenced.into_iter().chain(scope));
        let is_unseen = !is_readable || (other.row_security && !is_guarded);
        self.constraints.unseen.extend((is_unseen && !key.lax).then(|| key.other_name.clone()));
        if !is_readable {
            return;
        }
        let values: Vec<String> = own.iter().map(|column| self.value(*column)).collect();
        let nulls = format!("num_nulls({})", sql::list(&values));
        // A parent that is not seen may still be in the file, and must then be written first.
        let absent = match (is_unseen || key.lax, key.to_self) {
            (true, true) => format!("'{UNSEEN}'"),
            (true, false) => "NULL".to_owned(),
            (false, _) => format!("'{FAILED}'"),
        };
        let changed = columns.iter().filter(|_| self.constraints.matches && plan.mode.updates());
        let changed = sql::any(changed.map(|column| self.constraints.incoming.changes(*column)));
        let sql = format!(
            "CASE WHEN s.found AND NOT ({changed}) THEN NULL
                  WHEN {nulls} = 0 THEN coalesce((
                      SELECT CASE WHEN NOT ({}) THEN '{FAILED}' ELSE '.' END FROM {} o WHERE {} LIMIT 1), {absent})
                  WHEN {} AND {nulls} < {} THEN '{FAILED}' END",
            self.scope_filter.contain(table, other, "o"),
            other.only(),
            key.refers(other, &values),
            key.full && !key.lax,
            values.len(),
        );
        let parent = if key.to_self { self.parent(key, &format!("{nulls} = 0")) } else { None };
        let fault = Fault::ForeignKey { table: key.other_name.clone() };
        self.add(columns, fault, sql).parent = parent;
    }

    fn parent(&mut self, key: &ForeignKey, filled: &str) -> Option<(usize, usize)> {
        let table = &self.plan.table;
        let is_referenced = |unique: &Unique| unique.plain && is_same_set(&unique.columns, &key.other_columns);
        let claim = self.constraints.claims.iter().position(|claim| is_referenced(&table.uniques[claim.unique]))?;
        let unique = &table.uniques[self.constraints.claims[claim].unique];
        let spelt = unique.columns.iter().zip(&unique.equalities).map(|(name, equality)| {
            let parent = &table.columns[table.position(name)?];
            let child = table.position(&key.columns[key.other_columns.iter().position(|other| other == name)?])?;
            Some(equality.spelling(&format!("{}::{}", self.value(child), parent.base)))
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
        let known = |column: &usize| match self.plan.formula(*column) {
            Some(formula) => !formula.is_for_insert,
            None => self.plan.slot(*column).is_some() || !self.plan.column(*column).volatile,
        };
        self.plan.table.sources(names).map(|columns| self.plan.underived(columns)).filter(|it| it.iter().all(known))
    }

    /// SQL for a column of the row after the write.
    fn value(&self, place: usize) -> String {
        self.constraints.incoming.written(place, self.constraints.matches)
    }

    /// SQL for an expression from the catalog, which reads these columns, in the row after the write.
    fn over(&self, names: &[String], expression: &str) -> String {
        self.constraints.incoming.over(names, expression, self.constraints.matches)
    }
}

fn failing(condition: &str) -> String {
    format!("CASE WHEN {condition} THEN '{FAILED}' END")
}

fn is_same_set(one: &[String], other: &[String]) -> bool {
    one.len() == other.len() && one.iter().all(|name| other.contains(name))
}

/// Whether equal values of the column are equal fields of a line.
fn has_one_spelling(plan: &Plan, place: usize) -> bool {
    let column = plan.column(place);
    let varied = matches!(column.read_as(), ColumnType::Numeric(None) | ColumnType::TimestampTz(_));
    let constant_default = plan.open_default(place).is_some() && !column.volatile;
    !(varied || constant_default || column.read_as().needs_database())
}
