use super::Fault;
use super::quote::{list, named};

pub(super) fn reason(fault: &Fault) -> String {
    match fault {
        Fault::ErrorCell => "the cell holds an error, not a value".into(),
        Fault::FormulaWithoutValue => "the formula has no saved value; open the workbook and save it again".into(),
        Fault::NulCharacter => "holds a NUL character, which cannot be stored".into(),
        Fault::Unstorable { character, encoding } => {
            let character = character.map_or("a character".into(), named);
            format!("holds {character}, which the database's encoding {encoding} cannot store")
        }
        Fault::DigitsLost => {
            "a number cell keeps only 15 digits, so the rest are lost; format the column as text and type it again"
                .into()
        }
        Fault::Abbreviated => "a spreadsheet cut this number short; format the column as text and save it again".into(),
        Fault::LooksAbbreviated => {
            "this looks like a long number that a spreadsheet cut short; format the column as text and save it again"
                .into()
        }
        Fault::ErrorText => "this looks like a spreadsheet's error, not a value".into(),
        Fault::NullMarker => "this is how a dump marks an empty value".into(),
        Fault::FutureYear => "the year would lie far in the future; write it with four digits".into(),
        Fault::FarYear => "the year lies far in the future, as a slip or a year of another calendar would".into(),
        Fault::CodeAsDate => {
            "a spreadsheet seems to have made a date of a code; format the column as text and type it again".into()
        }
        Fault::HexText => "these digits would be stored as text; put 0x before them if they are hex".into(),
        Fault::UnlikeFields => "expected an object whose keys are the fields of the column's type".into(),
        Fault::MixedUnit { found, expected } => {
            format!("the sheet shows it as {found}, and the amounts above as {expected}")
        }
        Fault::AmbiguousHour => "the clocks repeat or skip this time; add its offset, such as +01:00".into(),
        Fault::OtherScope => "this row belongs to another scope than the import".into(),
        Fault::PrimaryKeyChange => "the stored row has another primary key, which an update never changes".into(),
        Fault::MaybeListed { row } => format!("the row is not removed, since the key of row {row} cannot be read"),
        Fault::ChangedSinceExport => {
            "the stored row has changed or gone since the export; export it again and repeat the edit".into()
        }
        Fault::NewerThanExport => "the row was written after the export, and is left as it is".into(),
        Fault::NoUnit => "expected a length of time with its unit, such as 2 days or 1:30:00".into(),
        Fault::Inexact { type_name } => format!("expected a value that {type_name} holds without rounding or cutting"),
        Fault::NotAnInteger => "expected a whole number".into(),
        Fault::NotANumber => "expected a number".into(),
        Fault::TooManyDecimals { scale: 0 } => "expected no decimals".into(),
        Fault::TooManyDecimals { scale: 1 } => "expected at most 1 decimal".into(),
        Fault::TooManyDecimals { scale: scale @ ..0 } => format!("expected a multiple of 1e{}", -scale),
        Fault::TooManyDecimals { scale } => format!("expected at most {scale} decimals"),
        Fault::MixedCurrency { expected } => {
            format!("expected an amount in {expected}, as the header or those above it have")
        }
        Fault::EitherOrder => "the day or the month may come first: write it like 2024-01-31".into(),
        Fault::EitherMark => {
            "its mark may stand before decimals or group thousands: write it like 1234 or 1.2340".into()
        }
        Fault::NotADate => "expected a date such as 2024-01-31".into(),
        Fault::NoSuchDay => "the calendar has no such day".into(),
        Fault::NumberForDate => "this is a plain number; format the cell as a date and save the file again".into(),
        Fault::UnlikeDateFormat { example } => format!("expected a date written like {example}"),
        Fault::UnclearList => "expected a list with one kind of mark between its items, such as a, b, c".into(),
        Fault::ColumnLacking => "the row is new, and so needs this column, which the file lacks".into(),
        Fault::DateHasTime => "expected a date with no time of day".into(),
        Fault::NotATime => "expected a time such as 14:30:00".into(),
        Fault::NotATimestamp => "expected a date and time such as 2024-01-31 14:30:00".into(),
        Fault::UnexpectedOffset => "expected a local time, since the column keeps no time zone".into(),
        Fault::TooPrecise { digits: 0 } => "expected whole seconds".into(),
        Fault::TooPrecise { digits } => format!("expected at most {digits} decimals of a second"),
        Fault::NotABoolean => "expected true or false, yes or no, 1 or 0".into(),
        Fault::NotAUuid => "expected a UUID of 32 hex digits".into(),
        Fault::NotJson => "expected JSON".into(),
        Fault::InvalidValue { type_name } => format!("expected a valid {type_name}"),
        Fault::Required => "a value is required".into(),
        Fault::TooLong { max, length } => format!("expected at most {max} characters, not {length}"),
        Fault::OutOfRange { min: Some(min), max: Some(max) } => format!("expected a value from {min} to {max}"),
        Fault::OutOfRange { min: Some(min), max: None } => format!("expected at least {min}"),
        Fault::OutOfRange { min: None, max: Some(max) } => format!("expected at most {max}"),
        Fault::OutOfRange { min: None, max: None } => "outside the range of the column's type".into(),
        Fault::Pattern { hint: Some(hint) } => format!("expected {hint}"),
        Fault::Pattern { hint: None } => "the value is not written as this column requires".into(),
        Fault::NotAllowed { choices } => format!("expected one of {}", list(choices, ", ")),
        Fault::Check { constraint, expression } if expression.is_empty() => format!("breaks the rule {constraint}"),
        Fault::Check { constraint, expression } => format!("breaks the rule {constraint}, which expects {expression}"),
        Fault::ForeignKey { table } => format!("there is no such row in {table}"),
        Fault::ParentMissing { table } => {
            format!("there is no such row in {table}, and none among the file's good rows")
        }
        Fault::IdentityValue => "the database numbers this column; leave the cell empty".into(),
        Fault::NoPartition => "no partition of the table takes this row".into(),
        Fault::RowSecurity => "a row-level security policy refuses this row".into(),
        Fault::LookupNotFound { lookup } => format!("not found in {lookup}"),
        Fault::LookupAmbiguous { lookup } => format!("matches more than one row in {lookup}"),
        Fault::LookupUnfit { lookup, type_name } => {
            format!("its key in {lookup} does not fit the column, a {type_name}")
        }
        Fault::KeyExists => "the table already has a row with this key".into(),
        Fault::KeyWritten => {
            "this import has written this key already, with other values; a new import can change them".into()
        }
        Fault::KeyRepeated { first_row } => format!("repeats the key of row {first_row}"),
        Fault::OutsideScope => "this key is not available".into(),
        Fault::Refused { reason } if reason.is_empty() => "the database refused the row".into(),
        Fault::Refused { reason } => format!("the database refused the row: {reason}"),
        Fault::ChangedSince => "the row has changed since the import, and is left as it is".into(),
        Fault::KeyUnknown => "the table has no row with this key".into(),
        Fault::Rule { message } | Fault::Commented { comment: message, .. } => message.clone(),
        Fault::LookupChanged { lookup } => format!("the row that was found in {lookup} has changed since the precheck"),
        Fault::ChangedSinceMissed => "the row has changed since it was found missing, and is left as it is".into(),
        Fault::ReferencedSince { table } | Fault::Referenced { table } => {
            format!("a row of {table} refers to this row, so it is left as it is")
        }
        Fault::GoneSince => "the row has been deleted since the import".into(),
    }
}
