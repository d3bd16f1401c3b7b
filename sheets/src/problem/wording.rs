//! The message of each fault.

use waybill_messages::Message;

use super::{Fault, shorten};

const SHOWN_CHOICES: usize = 20;

impl Fault {
    pub fn message(&self) -> Message {
        match self {
            Self::ErrorCell => message!(fault_error_cell),
            Self::FormulaWithoutValue => message!(fault_formula_without_value),
            Self::NulCharacter => message!(fault_nul_character),
            Self::DigitsLost => message!(fault_digits_lost),
            Self::Abbreviated => message!(fault_abbreviated),
            Self::LooksAbbreviated => message!(fault_looks_abbreviated),
            Self::ErrorText => message!(fault_error_text),
            Self::NullMarker => message!(fault_null_marker),
            Self::FutureYear => message!(fault_future_year),
            Self::FarYear => message!(fault_far_year),
            Self::CodeAsDate => message!(fault_code_as_date),
            Self::HexText => message!(fault_hex_text),
            Self::UnlikeFields => message!(fault_unlike_fields),
            Self::MixedUnit { found, expected } => message!(fault_mixed_unit, found, expected),
            Self::AmbiguousHour => message!(fault_ambiguous_hour),
            Self::OtherScope => message!(fault_other_scope),
            Self::PrimaryKeyChange => message!(fault_primary_key_change),
            Self::MaybeListed { row } => message!(fault_maybe_listed, row),
            Self::ChangedSinceExport => message!(fault_changed_since_export),
            Self::NewerThanExport => message!(fault_newer_than_export),
            Self::NoUnit => message!(fault_no_unit),
            Self::Inexact { type_name } => message!(fault_inexact, type_name),
            Self::NotAnInteger => message!(fault_not_an_integer),
            Self::NotANumber => message!(fault_not_a_number),
            Self::MixedCurrency { expected } => message!(fault_mixed_currency, expected),
            Self::EitherOrder => message!(fault_either_order),
            Self::EitherMark => message!(fault_either_mark),
            Self::NotADate => message!(fault_not_a_date),
            Self::NoSuchDay => message!(fault_no_such_day),
            Self::NumberForDate => message!(fault_number_for_date),
            Self::UnlikeDateFormat { example } => message!(fault_unlike_date_format, example),
            Self::UnclearList => message!(fault_unclear_list),
            Self::ColumnLacking => message!(fault_column_lacking),
            Self::DateHasTime => message!(fault_date_has_time),
            Self::NotATime => message!(fault_not_a_time),
            Self::NotATimestamp => message!(fault_not_a_timestamp),
            Self::UnexpectedOffset => message!(fault_unexpected_offset),
            Self::NotABoolean => message!(fault_not_a_boolean),
            Self::NotAUuid => message!(fault_not_a_uuid),
            Self::NotJson => message!(fault_not_json),
            Self::InvalidValue { type_name } => message!(fault_invalid_value, type_name),
            Self::Required => message!(fault_required),
            Self::TooLong { max, length } => message!(fault_too_long, max, length),
            Self::ForeignKey { table } => message!(fault_foreign_key, table),
            Self::ParentMissing { table } => message!(fault_parent_missing, table),
            Self::IdentityValue => message!(fault_identity_value),
            Self::Disagrees { first_row } => message!(fault_disagrees, first_row),
            Self::MaybeIncomplete { row } => message!(fault_maybe_incomplete, row),
            Self::RecordTooLarge { rows, megabytes } => message!(fault_record_too_large, rows, megabytes),
            Self::NoPartition => message!(fault_no_partition),
            Self::RowSecurity => message!(fault_row_security),
            Self::LookupNotFound { lookup } => message!(fault_lookup_not_found, lookup),
            Self::LookupAmbiguous { lookup } => message!(fault_lookup_ambiguous, lookup),
            Self::LookupUnfit { lookup, type_name } => message!(fault_lookup_unfit, lookup, type_name),
            Self::KeyExists => message!(fault_key_exists),
            Self::KeyWritten => message!(fault_key_written),
            Self::KeyRepeated { first_row } => message!(fault_key_repeated, first_row),
            Self::OutsideScope => message!(fault_outside_scope),
            Self::ChangedSince => message!(fault_changed_since),
            Self::KeyUnknown => message!(fault_key_unknown),
            Self::LookupChanged { lookup } => message!(fault_lookup_changed, lookup),
            Self::ChangedSinceMissed => message!(fault_changed_since_missed),
            Self::ReferencedSince { table } | Self::Referenced { table } => message!(fault_referenced_since, table),
            Self::GoneSince => message!(fault_gone_since),
            Self::Unstorable { character: None, encoding } => message!(fault_unstorable_masked, encoding),
            // With its number, since it may be invisible.
            Self::Unstorable { character: Some(character), encoding } => {
                let (shown, number) = (shorten(&character.to_string()), format!("{:04X}", u32::from(*character)));
                message!(fault_unstorable, shown, number, encoding)
            }
            Self::TooManyDecimals { scale: scale @ ..0 } => message!(fault_not_a_multiple, zeros = -scale),
            Self::TooManyDecimals { scale } => message!(fault_too_many_decimals, scale),
            Self::TooPrecise { digits } => message!(fault_too_precise, digits),
            Self::OutOfRange { min: Some(min), max: Some(max) } => message!(fault_not_between, min, max),
            Self::OutOfRange { min: Some(min), max: None } => message!(fault_too_small, min),
            Self::OutOfRange { min: None, max: Some(max) } => message!(fault_too_great, max),
            Self::OutOfRange { min: None, max: None } => message!(fault_out_of_range),
            Self::Pattern { hint: Some(hint) } => message!(fault_pattern_with_hint, hint),
            Self::Pattern { hint: None } => message!(fault_pattern),
            Self::NotAllowed { choices } => {
                let more = (choices.len() > SHOWN_CHOICES).then(|| "…".to_owned());
                let shown = choices.iter().take(SHOWN_CHOICES).map(|choice| shorten(choice)).chain(more);
                message!(fault_not_allowed, choices = Message::list(shown))
            }
            Self::Check { constraint, expression } if expression.is_empty() => message!(fault_check, constraint),
            Self::Check { constraint, expression } => message!(fault_check_with_expression, constraint, expression),
            Self::Refused { reason } => message!(fault_refused, reason),
            Self::Unexplained => message!(fault_unexplained),
            Self::Rule { message } | Self::Rejected { message } | Self::Commented { comment: message, .. } => {
                message.into()
            }
        }
    }
}
