use std::sync::Arc;

use waybill_messages::Message;

/// What is wrong with a cell or a row. No variant holds the cell's value: [`Reason`](super::Reason) masks that.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Fault {
    /// The cell holds a spreadsheet error such as `#N/A`.
    ErrorCell,
    /// The cell is a formula that was saved without its value.
    FormulaWithoutValue,
    /// The text holds U+0000, which PostgreSQL cannot store.
    NulCharacter,
    /// The text holds a character that the database's encoding lacks.
    Unstorable {
        /// The first such character. [`Reason`](super::Reason) takes it out where the value is masked.
        character: Option<char>,
        /// The encoding's name.
        encoding: String,
    },
    /// A number cell of 16 or more digits, of which the spreadsheet kept 15.
    DigitsLost,
    /// Text such as `1.38001E+11` in a column of whole numbers.
    Abbreviated,
    /// The same in a column of text or of other numbers, where it could be meant.
    LooksAbbreviated,
    /// Text such as `#N/A`.
    ErrorText,
    /// A dump's `\N`, where that is not named as NULL.
    NullMarker,
    /// A year of two digits that would lie far in the future.
    FutureYear,
    /// A year of four digits that lies over a lifetime ahead.
    FarYear,
    /// A date cell in a column of codes.
    CodeAsDate,
    /// Hex digits with no prefix in a column of bytes.
    HexText,
    /// A JSON object whose keys are not a composite type's fields.
    UnlikeFields,
    /// A number format whose unit is not that of the amounts above.
    MixedUnit { found: String, expected: String },
    /// A local time that the zone repeats or skips.
    AmbiguousHour,
    /// A number cell where a length of time is expected.
    NoUnit,
    /// PostgreSQL would round or cut it to fit the column's type.
    Inexact {
        /// The type as PostgreSQL prints it.
        type_name: String,
    },
    /// Not a whole number.
    NotAnInteger,
    /// Not a number.
    NotANumber,
    /// Typed with more decimals than the column keeps.
    TooManyDecimals {
        /// The column's scale.
        scale: i32,
    },
    /// A currency sign other than the column's first.
    MixedCurrency {
        /// The column's sign.
        expected: String,
    },
    /// Not a calendar date.
    NotADate,
    /// An edited date whose order the file does not settle.
    EitherOrder,
    /// An edited number whose mark the file does not settle.
    EitherMark,
    /// Written like a date, but the calendar has no such day.
    NoSuchDay,
    /// A number cell in a column of dates.
    NumberForDate,
    /// Not written as the task's date format says.
    UnlikeDateFormat {
        /// A day in that format.
        example: String,
    },
    /// A list whose items cannot be told apart.
    UnclearList,
    /// A time of day in a column of dates.
    DateHasTime,
    /// Not a time of day.
    NotATime,
    /// Not a date with an optional time.
    NotATimestamp,
    /// A UTC offset in a column that keeps none.
    UnexpectedOffset,
    /// Typed with finer seconds than the column keeps.
    TooPrecise {
        /// The decimals of a second that it keeps.
        digits: u32,
    },
    /// Not a truth value.
    NotABoolean,
    /// Not a UUID.
    NotAUuid,
    /// Not JSON.
    NotJson,
    /// PostgreSQL does not accept it for the column's type.
    InvalidValue {
        /// The type as PostgreSQL prints it.
        type_name: String,
    },
    /// Empty where a value is needed.
    Required,
    /// A new row needs a column that the file lacks.
    ColumnLacking,
    /// More characters than the column takes.
    TooLong {
        /// The most that it takes.
        max: usize,
        /// The value's length.
        length: usize,
    },
    /// Outside the range of the type or the template. Both ends are included.
    OutOfRange {
        /// The least value.
        min: Option<String>,
        /// The greatest value.
        max: Option<String>,
    },
    /// It does not match the template's pattern.
    Pattern {
        /// The template's words for it.
        hint: Option<String>,
    },
    /// Not among an enum's labels or a template's allowed values.
    NotAllowed {
        /// What is allowed.
        choices: Arc<[String]>,
    },
    /// A CHECK constraint is false for the row.
    Check {
        /// The constraint's name.
        constraint: String,
        /// Its expression, or empty if that is not known.
        expression: String,
    },
    /// The referenced table has no such row.
    ForeignKey {
        /// The referenced table.
        table: String,
    },
    /// A reference to the same table that neither a stored row nor one that the file loads satisfies.
    ParentMissing {
        /// The table.
        table: String,
    },
    /// A value for a column that the database numbers.
    IdentityValue,
    /// A cell of a record's own that says something else in its first row.
    Disagrees { first_row: i64 },
    /// A row that cannot be told to belong to any record stands next to this record's.
    MaybeIncomplete { row: i64 },
    /// A record with more rows or bytes than one may have.
    RecordTooLarge { rows: usize, megabytes: usize },
    /// No partition of the table takes the row.
    NoPartition,
    /// A row-level security policy refuses the row.
    RowSecurity,
    /// A lookup matches no row.
    LookupNotFound {
        /// Where it looked, such as `customers.name`.
        lookup: String,
    },
    /// A lookup matches several rows.
    LookupAmbiguous {
        /// Where it looked.
        lookup: String,
    },
    /// A lookup finds a key that the column cannot hold.
    LookupUnfit {
        /// Where it looked.
        lookup: String,
        /// The column's type as PostgreSQL prints it.
        type_name: String,
    },
    /// The table already has a row with this key.
    KeyExists,
    /// The table has no row with this key, and the mode inserts none.
    KeyUnknown,
    /// An earlier file of the same import has written this key.
    KeyWritten,
    /// An earlier row of the file has this key.
    KeyRepeated {
        /// That row's number.
        first_row: i64,
    },
    /// The key belongs to a row outside the task's scope.
    OutsideScope,
    /// The row's own cell names another scope than the task's.
    OtherScope,
    /// An update would give a stored row another primary key.
    PrimaryKeyChange,
    /// The database or one of its triggers refused the write.
    Refused {
        /// Its reason, which must be safe to show.
        reason: Message,
    },
    /// The same with no reason, as there is none or it is not safe to show.
    Unexplained,
    /// The row breaks a rule of the template.
    Rule {
        /// The rule's own words.
        message: String,
    },
    /// A hook or a writer objects to the row, in these words.
    Rejected { message: String },
    /// Another fault, in the words of its constraint's comment.
    Commented {
        /// The fault, which gives the code.
        fault: Box<Fault>,
        /// The comment.
        comment: String,
    },
    /// For a delete: another row refers to this one.
    Referenced {
        /// That row's table.
        table: String,
    },
    /// The row that a name was found in has lost that name since the precheck.
    LookupChanged { lookup: String },
    /// For a sync: the row was changed after it was found missing.
    ChangedSinceMissed,
    /// For a sync: the row seems to be missing, but may be one whose key cannot be read.
    MaybeListed {
        /// The first row with such a key.
        row: i64,
    },
    /// The stored row was changed or deleted after the export that the file comes from.
    ChangedSinceExport,
    /// For a sync of such a file: the row that it lacks was written after the export.
    NewerThanExport,
    /// For an undo: the row was changed after the import.
    ChangedSince,
    /// For an undo: another row now refers to this one.
    ReferencedSince {
        /// That row's table.
        table: String,
    },
    /// For an undo: the row was deleted after the import.
    GoneSince,
}

impl Fault {
    /// The stable code.
    pub fn code(&self) -> &'static str {
        match self {
            Self::ErrorCell => "error_cell",
            Self::FormulaWithoutValue => "formula_without_value",
            Self::NulCharacter => "nul_character",
            Self::Unstorable { .. } => "unstorable_character",
            Self::DigitsLost | Self::Abbreviated => "digits_lost",
            Self::LooksAbbreviated => "abbreviated_number",
            Self::ErrorText => "error_text",
            Self::NullMarker => "null_marker",
            Self::FutureYear => "short_year",
            Self::FarYear => "future_year",
            Self::CodeAsDate => "code_as_date",
            Self::HexText => "hex_text",
            Self::MixedUnit { .. } => "mixed_unit",
            Self::AmbiguousHour => "ambiguous_hour",
            Self::NotAnInteger => "not_an_integer",
            Self::NotANumber => "not_a_number",
            Self::TooManyDecimals { .. } => "too_many_decimals",
            Self::MixedCurrency { .. } => "mixed_currency",
            Self::EitherOrder | Self::EitherMark => "ambiguous",
            Self::NotADate | Self::NoSuchDay | Self::NumberForDate | Self::UnlikeDateFormat { .. } => "not_a_date",
            Self::DateHasTime => "date_has_time",
            Self::NotATime => "not_a_time",
            Self::NotATimestamp => "not_a_timestamp",
            Self::UnexpectedOffset => "unexpected_offset",
            Self::TooPrecise { .. } | Self::Inexact { .. } => "too_precise",
            Self::NotABoolean => "not_a_boolean",
            Self::NotAUuid => "not_a_uuid",
            Self::NotJson => "not_json",
            Self::InvalidValue { .. }
            | Self::NoUnit
            | Self::UnlikeFields
            | Self::UnclearList
            | Self::LookupUnfit { .. } => "invalid_value",
            Self::Required | Self::ColumnLacking => "required",
            Self::TooLong { .. } => "too_long",
            Self::OutOfRange { .. } => "out_of_range",
            Self::Pattern { .. } => "pattern",
            Self::NotAllowed { .. } => "not_allowed",
            Self::Check { .. } => "check",
            Self::ForeignKey { .. } | Self::ParentMissing { .. } => "foreign_key",
            Self::IdentityValue => "identity_value",
            Self::Disagrees { .. } => "disagrees",
            Self::MaybeIncomplete { .. } => "maybe_incomplete",
            Self::RecordTooLarge { .. } => "record_too_large",
            Self::NoPartition => "no_partition",
            Self::RowSecurity => "row_security",
            Self::LookupNotFound { .. } => "lookup_not_found",
            Self::LookupAmbiguous { .. } => "lookup_ambiguous",
            Self::KeyExists => "key_exists",
            Self::KeyRepeated { .. } | Self::KeyWritten => "key_repeated",
            Self::OutsideScope | Self::OtherScope => "outside_scope",
            Self::PrimaryKeyChange => "primary_key",
            Self::MaybeListed { .. } => "not_removed",
            Self::Refused { .. } | Self::Unexplained => "refused",
            Self::KeyUnknown => "key_unknown",
            Self::Rule { .. } => "rule",
            Self::Rejected { .. } => "rejected",
            Self::Commented { fault, .. } => fault.code(),
            Self::Referenced { .. } => "referenced",
            Self::LookupChanged { .. }
            | Self::ChangedSince
            | Self::ChangedSinceMissed
            | Self::ChangedSinceExport
            | Self::NewerThanExport => "changed_since",
            Self::ReferencedSince { .. } => "referenced_since",
            Self::GoneSince => "gone_since",
        }
    }
}
