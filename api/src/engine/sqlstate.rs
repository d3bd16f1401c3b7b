//! The one place that knows PostgreSQL's error codes.

use sqlx::postgres::PgDatabaseError;
use waybill_messages::Message;

/// An error of PostgreSQL, by what Waybill does about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqlState {
    // The row breaks a constraint.
    UniqueViolation,
    NotNullViolation,
    ForeignKeyViolation,
    CheckViolation,
    OtherViolation,
    RowSecurity,

    // A value is refused.
    TooLong,
    OutOfRange,
    NullValue,
    Unreadable,
    DivisionByZero,
    OtherData,
    /// A function refuses a value with a code that is not meant for values, as those of tsquery and PostGIS do.
    Miscoded,
    /// A limit of PostgreSQL, such as the size of an index entry.
    TooLarge,

    // A trigger or function fails on the row.
    NoRows,
    SeveralRows,
    /// Any other error of PL/pgSQL, such as a plain `RAISE`.
    Procedural,
    OtherRoutine,

    // Every row would fail alike.
    UndefinedTable,
    UntypedParameter,
    SequenceExhausted,
    /// Bad SQL, a missing object, file or right, an unsupported feature, or a limit that the configuration sets.
    BadStatement,

    // Nothing speaks against the work itself.
    SerializationFailure,
    Deadlock,
    OtherRollback,
    Timeout(Timeout),
    TooManyConnections,
    DiskFull,
    OutOfMemory,
    /// A standby that is not promoted yet, or a write in a transaction that may only read.
    ReadOnly,
    /// A prepared statement is missing or is there already, as behind a pooler that does not keep track of them.
    PoolerMixup,
    /// PgBouncer gives all its errors this code.
    ProtocolViolation,
    Unavailable,

    /// An earlier error has doomed the transaction.
    InFailedTransaction,

    // The ledger's own.
    Fenced,
    Overtaken,
    TransactionEnded,

    Other,
}

/// A limit of the role or the database that a statement or a transaction has outlasted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timeout {
    Lock,
    Statement,
    Transaction,
    IdleTransaction,
}

/// What PostgreSQL said, if the error is its own.
pub fn details(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// Whether a trigger or function has raised the error itself, with whatever code.
pub fn is_raised(error: &PgDatabaseError) -> bool {
    error.routine() == Some("exec_stmt_raise")
}

/// Whether a function that was given a value has raised the error, and not what reads, plans or steers a statement.
fn comes_from_a_function(error: &PgDatabaseError) -> bool {
    // The starts of the names of PostgreSQL's source files, which no language setting changes.
    const OF_STATEMENTS: [&str; 20] = [
        "scan.",
        "gram.",
        "parse_",
        "analyze.",
        "rewrite",
        "plan",
        "createplan.",
        "initsplan.",
        "exec",
        "node",
        "copy",
        "pl_",
        "spi.",
        "functions.",
        "trigger.",
        "namespace.",
        "postgres.",
        "lsyscache.",
        "relcache.",
        "tablecmds.",
    ];
    error.position().is_none() && error.file().is_some_and(|file| !OF_STATEMENTS.iter().any(|it| file.starts_with(it)))
}

impl SqlState {
    /// An error that is not PostgreSQL's is [`Other`](Self::Other).
    pub fn of(error: &sqlx::Error) -> Self {
        details(error).map_or(Self::Other, Self::of_details)
    }

    pub fn of_details(error: &PgDatabaseError) -> Self {
        match error.code() {
            "23505" => Self::UniqueViolation,
            "23502" => Self::NotNullViolation,
            // From PostgreSQL 18 on, a key with RESTRICT has a code of its own.
            "23503" | "23001" => Self::ForeignKeyViolation,
            "23514" => Self::CheckViolation,
            "42501" if error.routine() == Some("ExecWithCheckOptions") => Self::RowSecurity,
            "22001" => Self::TooLong,
            "22003" | "22008" => Self::OutOfRange,
            "22004" => Self::NullValue,
            "22007" | "22P02" => Self::Unreadable,
            "22012" => Self::DivisionByZero,
            "2200H" => Self::SequenceExhausted,
            "P0002" => Self::NoRows,
            "21000" | "P0003" => Self::SeveralRows,
            "42P01" => Self::UndefinedTable,
            "42P18" | "42P08" => Self::UntypedParameter,
            "40001" => Self::SerializationFailure,
            "40P01" => Self::Deadlock,
            "55P03" => Self::Timeout(Timeout::Lock),
            "57014" => Self::Timeout(Timeout::Statement),
            "25P04" => Self::Timeout(Timeout::Transaction),
            "25P03" => Self::Timeout(Timeout::IdleTransaction),
            "53300" => Self::TooManyConnections,
            "53100" => Self::DiskFull,
            "53200" => Self::OutOfMemory,
            "53400" | "55000" | "58P01" | "58P02" => Self::BadStatement,
            "25006" => Self::ReadOnly,
            "42P05" | "26000" => Self::PoolerMixup,
            "08P01" => Self::ProtocolViolation,
            // A plan that a migration has outdated.
            "0A000" if error.routine() == Some("RevalidateCachedQuery") => Self::Unavailable,
            "42601" | "0A000" | "XX000" if comes_from_a_function(error) => Self::Miscoded,
            "25P02" => Self::InFailedTransaction,
            "WB001" => Self::Fenced,
            "WB002" => Self::Overtaken,
            "WB003" => Self::TransactionEnded,
            code if code.starts_with("57P") => Self::Unavailable,
            code => match code.get(..2).unwrap_or_default() {
                "23" => Self::OtherViolation,
                "22" => Self::OtherData,
                "54" => Self::TooLarge,
                "P0" => Self::Procedural,
                "09" | "21" | "27" | "2F" | "38" | "39" | "44" => Self::OtherRoutine,
                "42" | "0A" | "3F" | "XX" => Self::BadStatement,
                "40" => Self::OtherRollback,
                "08" | "53" | "58" => Self::Unavailable,
                _ => Self::Other,
            },
        }
    }

    pub fn is_violation(self) -> bool {
        use SqlState::*;
        matches!(self, UniqueViolation | NotNullViolation | ForeignKeyViolation | CheckViolation | OtherViolation)
    }

    pub fn is_bad_value(self) -> bool {
        use SqlState::*;
        matches!(self, TooLong | OutOfRange | NullValue | Unreadable | DivisionByZero | OtherData | Miscoded)
    }

    /// Whether PostgreSQL refused a value, as opposed to the statement. Its message may then quote that value.
    pub fn is_about_data(self) -> bool {
        self.is_violation()
            || self.is_bad_value()
            || matches!(self, Self::NoRows | Self::SeveralRows | Self::Procedural)
    }

    /// Whether a write that ends so fails its row, and no other.
    pub fn blames_row(self) -> bool {
        self.is_about_data() || matches!(self, Self::RowSecurity | Self::TooLarge | Self::OtherRoutine)
    }

    /// Whether it would fail every row alike, however long the task waited.
    pub fn is_lasting(self) -> bool {
        matches!(self, Self::UndefinedTable | Self::UntypedParameter | Self::SequenceExhausted | Self::BadStatement)
    }

    /// Whether the transaction lost against another, and may simply be tried again.
    pub fn is_conflict(self) -> bool {
        matches!(self, Self::SerializationFailure | Self::Deadlock | Self::OtherRollback)
    }

    /// Whether waiting may fix it.
    pub fn is_passing(self) -> bool {
        let is_outage = matches!(
            self,
            Self::TooManyConnections
                | Self::DiskFull
                | Self::OutOfMemory
                | Self::PoolerMixup
                | Self::ProtocolViolation
                | Self::Unavailable
        );
        is_outage || self.is_conflict() || matches!(self, Self::Timeout(_))
    }
}

impl Timeout {
    pub fn of(error: &sqlx::Error) -> Option<Self> {
        match SqlState::of(error) {
            SqlState::Timeout(timeout) => Some(timeout),
            _ => None,
        }
    }

    /// Why a task waits that keeps meeting it.
    pub fn reason(self) -> Message {
        match self {
            Self::Lock => message!(waiting_for_lock),
            Self::Statement => {
                message!(waiting_statement_timeout)
            }
            Self::Transaction => message!(waiting_transaction_timeout),
            Self::IdleTransaction => {
                message!(waiting_idle_timeout)
            }
        }
    }
}
