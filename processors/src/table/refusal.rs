//! Turns what PostgreSQL refuses at the write into something that the owner may read.
//!
//! PostgreSQL's own text can quote SQL and other rows, so messages are made from the error's code and names.

use sqlx::postgres::PgDatabaseError;
use waybill_api::{Error, Source};

use super::catalog::Unique;
use super::plan::Plan;
use super::sql;
use crate::problem::{self, Fault};

const REASON_CHARS: usize = 300;

/// Why a batch is not written.
pub(super) enum Stop {
    Database(sqlx::Error),
    /// A fault of these columns.
    Fault(Vec<usize>, Fault),
}

impl From<sqlx::Error> for Stop {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl Stop {
    /// Whether another writer may have inserted or deleted the row's key at that moment.
    pub fn may_be_a_race(&self) -> bool {
        match self {
            Self::Database(error) => details(error).is_some_and(|refusal| refusal.code() == "23505"),
            Self::Fault(_, fault) => matches!(fault, Fault::Refused { reason } if reason.is_empty()),
        }
    }

    /// What is wrong with the row and in which columns, or else the error that is not the row's.
    pub fn into_fault(self, plan: &Plan) -> Result<(Vec<usize>, Fault), sqlx::Error> {
        match self {
            Self::Fault(columns, fault) => Ok((columns, fault)),
            Self::Database(error) => details(&error).and_then(|refusal| fault_of_row(refusal, plan)).ok_or(error),
        }
    }
}

/// The error for the engine. It speaks of `line` alone: a batch of several is tried again item by item.
pub(super) fn explain(stop: Stop, plan: &Plan, line: &str, source: &Source) -> Error {
    let (columns, fault) = match stop.into_fault(plan) {
        Ok(fault) => fault,
        Err(error) => return of_task(error, plan),
    };
    problem::rejection(&[plan.problem(&columns, |column| plan.value(line, column), fault)], source.language())
}

/// Aborts for what would fail every row alike, and leaves the rest, such as outages, to the engine.
pub(super) fn of_task(error: sqlx::Error, plan: &Plan) -> Error {
    match details(&error).filter(|_| is_lasting(&error)) {
        Some(refusal) => Error::abort(format!("cannot use {}: {}", plan.table, refusal.message())),
        None => error.into(),
    }
}

/// Whether the error would fail every row alike, however long the task waited.
pub(super) fn is_lasting(error: &sqlx::Error) -> bool {
    details(error)
        .is_some_and(|refusal| matches!(refusal.code().get(..2), Some("42" | "0A" | "3F")) || refusal.code() == "2200H")
}

/// The fault of a row for which evaluating a constraint raised this error, unless the error is not the row's.
pub(super) fn of_evaluation(error: &sqlx::Error, plan: &Plan) -> Option<Fault> {
    let refusal = details(error).filter(|refusal| is_raised(refusal) || sql::is_about_data(error))?;
    Some(Fault::Refused { reason: reason(refusal, plan) })
}

fn is_raised(refusal: &PgDatabaseError) -> bool {
    refusal.routine() == Some("exec_stmt_raise")
}

/// Why PostgreSQL refused a row, in words that are safe to show.
fn reason(refusal: &PgDatabaseError, plan: &Plan) -> String {
    if is_raised(refusal) {
        // A trigger's author writes for users, but knows nothing of scopes and masks.
        let open = plan.scope.is_empty() && plan.fields.iter().all(|field| !field.sensitive);
        return refusal.message().chars().take(if open { REASON_CHARS } else { 0 }).collect();
    }
    let words = match refusal.code() {
        "22001" => "a value is too long",
        "22003" | "22008" => "a value is out of range",
        "22004" | "23502" => "a value that is needed is missing",
        "22007" | "22P02" => "a text cannot be read as the type that is needed",
        "22012" => "it leads to a division by zero",
        "P0002" => "a function finds no row where it needs one",
        "21000" | "P0003" => "a function finds several rows where it needs one",
        code => return format!("a rule of the table cannot be evaluated for it (SQLSTATE {code})"),
    };
    words.to_owned()
}

pub(super) fn details(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

fn fault_of_row(refusal: &PgDatabaseError, plan: &Plan) -> Option<(Vec<usize>, Fault)> {
    let table = &plan.table;
    let (code, constraint) = (refusal.code(), refusal.constraint().unwrap_or_default());
    let class = code.get(..2)?;
    let of = |columns: &[String], fault| Some((table.positions(columns).unwrap_or_default(), fault));
    let refused = |reason| of(&[], Fault::Refused { reason });
    // The engine tries a serialization failure again, whoever raised it.
    if is_raised(refusal) && code != "40001" {
        return refused(reason(refusal, plan));
    }
    let own = table.kind == 'p' || refusal.table() == Some(&table.name);
    match code {
        "23505" if own => {
            // A partition's index has a name of its own.
            let only = table.uniques.first().filter(|_| table.uniques.len() == 1);
            let unique = table.uniques.iter().find(|unique| unique.name == constraint).or(only);
            let scoped =
                |unique: &Unique| plan.scope.iter().all(|column| unique.columns.contains(&plan.column(*column).name));
            let fault = if plan.scope.is_empty() || unique.is_some_and(scoped) {
                Fault::KeyExists
            } else {
                Fault::OutsideScope
            };
            of(unique.map_or(&[], |unique| &unique.columns), fault)
        }
        "23502" if own => of(&[refusal.column().unwrap_or_default().to_owned()], Fault::Required),
        "23503" if let Some(key) = table.foreign_keys.iter().find(|key| own && key.name == constraint) => {
            of(&key.columns, Fault::ForeignKey { table: key.other_name.clone() })
        }
        "23514" if own && constraint.is_empty() => of(&[], Fault::NoPartition),
        "23514" if let Some(check) = table.checks.iter().find(|check| own && check.name == constraint) => {
            of(&check.columns, Fault::Check { constraint: check.name.clone(), expression: check.shown.clone() })
        }
        "42501" if refusal.routine() == Some("ExecWithCheckOptions") => of(&[], Fault::RowSecurity),
        "2200H" => None,
        "54000" => refused("a value is too large for the table or one of its indexes".into()),
        _ if class == "23" && !constraint.is_empty() => {
            of(&[], Fault::Check { constraint: constraint.to_owned(), expression: String::new() })
        }
        _ if matches!(class, "09" | "21" | "22" | "23" | "27" | "2F" | "38" | "39" | "44" | "54" | "P0") => {
            refused(reason(refusal, plan))
        }
        _ => None,
    }
}
