//! What PostgreSQL's catalog says about a column.

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, Row};
use waybill_api::Result;
use waybill_sheets::values::ColumnType;

use super::Equality;
use crate::sql::{self, Texts, ident, join, list, literal, query, query_with, run};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    pub comment: Option<String>,
    /// The type as it was declared.
    pub declared: String,
    /// The type under all domains, with its length or precision.
    pub sized: String,
    /// The same without them. A cast to `sized` would cut a long value; assigning from `base` refuses it.
    pub base: String,
    /// `pg_type.typname` of `base`.
    pub type_name: String,
    pub typmod: i32,
    /// If PostgreSQL rounds or cuts values to fit the column, and its reader cannot tell: a type that keeps them whole.
    pub exact: Option<String>,
    /// For `money`: its decimals, and whether a comma stands before them.
    pub money: Option<(i32, bool)>,
    pub domain: bool,
    /// An enum's labels.
    pub labels: Option<Vec<String>>,
    /// A composite type's fields, each with whether it is an array.
    pub fields: Option<Vec<(String, bool)>>,
    pub collation: Option<String>,
    /// Its type's own equality, which need not be on the search path.
    pub operator: Option<String>,
    /// What `ADD COLUMN` gave the rows that were there.
    pub backfill: Option<String>,
    pub not_null: bool,
    pub default: Option<String>,
    /// Whether evaluating the default may write, or give another value each time.
    pub volatile: bool,
    /// Whether a trigger may give it another value in a new row.
    #[serde(default)]
    pub triggered: bool,
    pub generated: bool,
    /// A generated column's expression, and the columns that it reads.
    pub formula: Option<String>,
    pub reads: Vec<String>,
    pub identity: bool,
    pub sequence: Option<String>,
    pub can_advance: bool,
    pub can_select: bool,
    pub can_insert: bool,
    pub can_update: bool,
}

impl Column {
    pub fn read_as(&self) -> ColumnType {
        if let Some((scale, comma)) = self.money {
            return ColumnType::Money { scale, comma };
        } else if let Some(fields) = &self.fields {
            return ColumnType::Composite(fields.as_slice().into());
        }
        ColumnType::new(&self.type_name, self.typmod, self.labels.as_deref().unwrap_or_default())
    }

    /// Whether PostgreSQL may refuse a value that the column's reader took.
    pub fn needs_database(&self) -> bool {
        self.domain || self.exact.is_some() || self.read_as().needs_database()
    }

    pub fn quoted(&self) -> String {
        ident(&self.name)
    }

    /// SQL for this column of the row `alias`. A domain over an enum has no operators of its own.
    pub fn of(&self, alias: &str) -> String {
        let column = format!("{alias}.{}", self.quoted());
        if self.domain { format!("{column}::{}", self.base) } else { column }
    }

    /// SQL for the value of a text, as COPY reads it. A cast does not tell an interval which fields its column has.
    pub fn read(&self, text: &str) -> String {
        match &*self.type_name {
            "interval" | "_interval" if self.typmod >= 0 => {
                format!("(SELECT x FROM json_to_record(json_build_object('x', {text})) r (x {}))", self.sized)
            }
            _ => format!("{text}::{}", self.base),
        }
    }

    /// SQL for a value in a form whose text is the same for equal values.
    pub fn spelling(&self, value: &str) -> String {
        Equality::of_column(&self.type_name, self.collation.clone()).spelling(value)
    }

    /// What gives a value this column's collation.
    pub fn collate(&self) -> String {
        self.collation.as_ref().map(|name| format!(" COLLATE {name}")).unwrap_or_default()
    }

    /// SQL for whether this column of the row `alias` holds `text`.
    pub fn holds(&self, alias: &str, text: &str) -> String {
        self.equality().sql(&self.of(alias), &format!("{}::text::{}", sql::literal(text), self.base))
    }

    /// How its values compare where no index says otherwise.
    pub fn equality(&self) -> Equality {
        Equality::of_type(self.operator.as_deref())
    }

    /// The default, where an empty cell stands for it.
    pub fn default_for_blank(&self) -> Option<&str> {
        self.default.as_deref().filter(|_| self.not_null)
    }

    /// SQL for whether two values of this column differ. Text serves types that have no equality, such as `json`.
    pub fn differs(&self, old: &str, new: &str) -> String {
        match &*self.type_name {
            "int2" | "int4" | "int8" | "numeric" | "bool" | "date" | "timestamp" | "timestamptz" | "uuid" | "jsonb" => {
                format!("{old} IS DISTINCT FROM ({new})::{}", self.sized)
            }
            _ => format!("{old}::text COLLATE \"C\" IS DISTINCT FROM ({new})::{}::text COLLATE \"C\"", self.sized),
        }
    }
}

/// The places, from 0, at which a PL/pgSQL statement raises an error. It sees the arrays' values as `w.a0[w.i]`, ...
///
/// PostgreSQL 15 has no `pg_input_is_valid`. This takes one pass however many values are bad, and creates nothing.
async fn raising(db: &mut PgConnection, statement: &str, arrays: &[Texts<'_>]) -> Result<Vec<usize>> {
    let places = 0..arrays.len();
    let set = |place| format!("length(set_config('waybill.a{place}', ${}::text[]::text, true))", place + 1);
    query_with(&format!("SELECT {}", list(places.clone().map(set))), arrays).execute(&mut *db).await?;
    let get = |place| format!("a{place} text[] := current_setting('waybill.a{place}');");
    // Some input functions, such as tsquery's, report a bad value as a syntax error or a missing object.
    let block = format!(
        "#variable_conflict use_column
        <<w>> DECLARE i int := 1; bad int[] := '{{}}'; {}
        BEGIN
            WHILE i <= cardinality(a0) LOOP
                BEGIN
                    WHILE i <= cardinality(a0) LOOP {statement}; i := i + 1; END LOOP;
                EXCEPTION
                    WHEN transaction_rollback OR insufficient_resources OR operator_intervention OR lock_not_available
                        OR insufficient_privilege THEN RAISE;
                    WHEN OTHERS THEN bad := array_append(bad, i - 1); i := i + 1;
                END;
            END LOOP;
            PERFORM set_config('waybill.bad', bad::text, true);
        END",
        join(places.map(get), " ")
    );
    run(db, &format!("DO {}", literal(&block))).await?;
    let bad: Vec<i32> = query("SELECT current_setting('waybill.bad')::int[]").fetch_one(db).await?.try_get(0)?;
    Ok(bad.into_iter().map(|place| place as usize).collect())
}

/// The places of the values that a column of this type would refuse.
pub(crate) async fn invalid(db: &mut PgConnection, column: &Column, values: Texts<'_>) -> Result<Vec<usize>> {
    let statement = format!("DECLARE value {} := {}; BEGIN END", column.declared, column.read("(w.a0[w.i])"));
    raising(db, &statement, &[values]).await
}

/// The places of the values that a column of this type would round or cut, or else refuse.
pub(crate) async fn inexact(db: &mut PgConnection, column: &Column, values: Texts<'_>) -> Result<Vec<usize>> {
    let Some(exact) = &column.exact else { return Ok(Vec::new()) };
    let (text, sized) = ("(w.a0[w.i])", &column.sized);
    raising(db, &format!("IF {text}::{sized}::{exact} <> {text}::{exact} THEN RAISE data_exception; END IF"), &[values])
        .await
}
