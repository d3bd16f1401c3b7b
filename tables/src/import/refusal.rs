//! Turns what PostgreSQL refuses at the write into something that the owner may read.
//!
//! PostgreSQL's own text can quote SQL and other rows, so messages are made from the error's code and names.

use sqlx::postgres::PgDatabaseError;
use waybill_api::Error;
use waybill_api::engine::SqlState;
use waybill_api::engine::sqlstate::{details, is_raised};
use waybill_imports as imports;
use waybill_sheets::problem::Fault;

use super::plan::Plan;
use crate::catalog::Unique;
use crate::isolation::Refused;

const REASON_CHARS: usize = 300;

/// Why a batch is not written.
pub(crate) enum Refusal {
    Database(sqlx::Error),
    /// A fault of these columns.
    Fault(Vec<usize>, Fault),
    /// The same, where the row at this place is probably the one at fault.
    At(usize, Box<Refusal>),
}

impl From<sqlx::Error> for Refusal {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl Refusal {
    /// An error of COPY, whose context names the line where the server speaks English.
    pub fn of_copy(error: sqlx::Error) -> Self {
        let place = details(&error).and_then(|refusal| {
            let (_, line) =
                refusal.r#where()?.lines().rev().find_map(|line| line.strip_prefix("COPY "))?.split_once(", line ")?;
            line.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()?.checked_sub(1)
        });
        place.into_iter().fold(error.into(), Self::at)
    }

    pub fn at(self, place: usize) -> Self {
        Self::At(place, Box::new(self))
    }

    /// The same for a batch, of which the rows at these places were being written.
    pub fn among(self, places: &[usize]) -> Self {
        match self {
            Self::At(place, refusal) => Self::At(places.get(place).copied().unwrap_or(usize::MAX), refusal),
            other => other,
        }
    }

    /// The place of the row that is probably at fault.
    pub fn suspect(&self) -> Option<usize> {
        if let Self::At(place, _) = self { Some(*place) } else { None }
    }

    /// Whether it is some row's fault, and neither the task's nor an outage.
    pub fn blames_a_row(&self, plan: &Plan) -> bool {
        match self {
            Self::Database(error) => details(error).and_then(|refusal| fault_of_row(refusal, plan)).is_some(),
            Self::Fault(..) => true,
            Self::At(_, refusal) => refusal.blames_a_row(plan),
        }
    }

    /// Whether another writer may have inserted or deleted the row's key at that moment.
    pub fn may_be_a_race(&self) -> bool {
        match self {
            Self::Database(error) => SqlState::of(error) == SqlState::UniqueViolation,
            Self::Fault(_, fault) => *fault == Fault::Unexplained,
            Self::At(_, refusal) => refusal.may_be_a_race(),
        }
    }

    /// What is wrong with the row and in which columns, or else the error that is not the row's.
    pub fn into_fault(self, plan: &Plan) -> Result<(Vec<usize>, Fault), sqlx::Error> {
        match self {
            Self::Fault(columns, fault) => Ok((columns, fault)),
            Self::Database(error) => details(&error).and_then(|refusal| fault_of_row(refusal, plan)).ok_or(error),
            Self::At(_, refusal) => refusal.into_fault(plan),
        }
    }
}

/// The error for the engine. It speaks of `line` alone: where there are several, each is tried again.
pub(crate) fn explain(refused: Refusal, plan: &Plan, line: &str) -> Refused {
    explain_in(refused, plan, line, None)
}

/// The same for a line of a record, which stands in this row of the file.
pub(crate) fn explain_in(refused: Refusal, plan: &Plan, line: &str, row: Option<i64>) -> Refused {
    let suspect = refused.suspect();
    let error = match refused.into_fault(plan) {
        Ok((columns, fault)) => {
            let mut reason = plan.problem(&columns, |column| plan.value(line, column), fault);
            reason.row = row;
            imports::rejection(&[reason])
        }
        Err(error) => of_task(error, plan),
    };
    Refused { error, suspect }
}

/// Aborts for what would fail every row alike, and leaves the rest, such as outages, to the engine.
pub(crate) fn of_task(error: sqlx::Error, plan: &Plan) -> Error {
    match details(&error).filter(|_| SqlState::of(&error).is_lasting()) {
        Some(refusal) => {
            let table = &plan.table;
            imports::abort_for("table", message!(cannot_use_table, table), refusal.message())
        }
        None => error.into(),
    }
}

/// The fault of a row for which evaluating a constraint raised this error, unless the error is not the row's.
pub(crate) fn of_evaluation(error: &sqlx::Error, plan: &Plan) -> Option<Fault> {
    let refusal = details(error).filter(|refusal| is_raised(refusal) || SqlState::of(error).is_about_data())?;
    Some(refused(refusal, plan))
}

/// Why PostgreSQL refused a row, in words that are safe to show.
fn refused(refusal: &PgDatabaseError, plan: &Plan) -> Fault {
    if is_raised(refusal) || SqlState::of_details(refusal) == SqlState::Miscoded {
        // A trigger's author writes for users, but knows nothing of scopes and masks.
        let is_private = |plan: &Plan| plan.has_private_parent || plan.fields.iter().any(|field| field.sensitive);
        let is_safe = plan.scope.is_empty() && !plan.family().any(is_private);
        let reason: String = refusal.message().chars().take(if is_safe { REASON_CHARS } else { 0 }).collect();
        return if reason.is_empty() { Fault::Unexplained } else { Fault::Refused { reason: reason.into() } };
    }
    let reason = match SqlState::of_details(refusal) {
        SqlState::TooLong => message!(refused_too_long),
        SqlState::OutOfRange => message!(refused_out_of_range),
        SqlState::NullValue | SqlState::NotNullViolation => message!(refused_null),
        SqlState::Unreadable => message!(refused_unreadable),
        SqlState::DivisionByZero => message!(refused_division),
        SqlState::NoRows => message!(refused_no_rows),
        SqlState::SeveralRows => message!(refused_several_rows),
        _ => {
            tracing::info!(sqlstate = refusal.code(), table = %plan.table, "a rule of the table raised an error for a row");
            message!(refused_evaluation)
        }
    };
    Fault::Refused { reason }
}

fn fault_of_row(refusal: &PgDatabaseError, plan: &Plan) -> Option<(Vec<usize>, Fault)> {
    let table = &plan.table;
    let (state, constraint) = (SqlState::of_details(refusal), refusal.constraint().unwrap_or_default());
    let of = |columns: &[String], fault| Some((table.positions(columns).unwrap_or_default(), fault));

    // The engine tries a serialization failure again, whoever raised it.
    if is_raised(refusal) && state != SqlState::SerializationFailure {
        return of(&[], refused(refusal, plan));
    }
    let own = table.kind == 'p' || refusal.table() == Some(&table.name);
    match state {
        SqlState::UniqueViolation if own => {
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
        SqlState::NotNullViolation if own => of(&[refusal.column().unwrap_or_default().to_owned()], Fault::Required),
        SqlState::ForeignKeyViolation
            if let Some(key) = table.foreign_keys.iter().find(|key| own && key.name == constraint) =>
        {
            of(&key.columns, Fault::ForeignKey { table: key.other_name.clone() })
        }
        SqlState::CheckViolation if own && constraint.is_empty() => of(&[], Fault::NoPartition),
        SqlState::CheckViolation
            if let Some(check) = table.checks.iter().find(|check| own && check.name == constraint) =>
        {
            of(&check.columns, Fault::Check { constraint: check.name.clone(), expression: check.shown.clone() })
        }
        SqlState::RowSecurity => of(&[], Fault::RowSecurity),
        SqlState::TooLarge => of(&[], Fault::Refused { reason: message!(refused_too_large) }),
        _ if state.is_violation() && !constraint.is_empty() => {
            of(&[], Fault::Check { constraint: constraint.to_owned(), expression: String::new() })
        }
        _ if state.blames_row() => of(&[], refused(refusal, plan)),
        _ => None,
    }
}
