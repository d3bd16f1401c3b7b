//! Values that can be read, and are almost surely not what their owner meant.

use super::cell_warnings::Read;
use crate::ReadOptions;
use crate::problem::Fault;
use crate::read::{Cell, Mark};
use crate::values::{ColumnReader, ColumnType, Remark, is_abbreviated};

const ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
const NULL_MARKER: &str = "\\N";

/// Whether the text fails its row in a column of any type.
pub(crate) fn is_no_value(text: &str, options: &ReadOptions) -> bool {
    (ERRORS.contains(&text) && !options.no_trim && !options.accepts(Fault::ErrorText.code()))
        || (text == NULL_MARKER
            && !options.accepts(Fault::NullMarker.code())
            && !options.null.iter().any(|null| null == text))
}

/// What is wrong with the cell that the reader has just taken.
#[inline]
pub(super) fn of(read: &Read<'_>, reader: &mut ColumnReader, options: &ReadOptions) -> Option<Fault> {
    if read.row.has_marks() {
        let mark = |mark| read.row.mark(read.place, mark);
        let is_text = matches!(reader.column_type(), ColumnType::Text { .. });
        if let Some(Err(fault)) = mark(Mark::Unit).map(|unit| reader.meet_unit(unit)) {
            return Some(fault);
        } else if is_text && mark(Mark::Yearless).is_some() {
            return Some(Fault::CodeAsDate);
        }
    }
    let of_remark = |remark: &Remark| of_remark(*remark, options);
    let Cell::Text(text) = read.cell else { return reader.remarks().iter().find_map(of_remark) };
    match text.as_bytes() {
        // A dump has these only where its database did.
        [b'#', ..] if ERRORS.contains(&text) && !options.no_trim => Some(Fault::ErrorText),
        // In a column of floating point that is how a large number is written.
        [_, b'.' | b',', .., b'E', b'+', _, _]
            if is_abbreviated(text)
                && !options.no_trim
                && !matches!(reader.column_type(), ColumnType::Real | ColumnType::Double) =>
        {
            Some(Fault::LooksAbbreviated)
        }
        // Where the marker is named, one that is left was quoted or escaped.
        b"\\N" if !options.null.iter().any(|null| null == NULL_MARKER) => Some(Fault::NullMarker),
        _ => reader.remarks().iter().find_map(of_remark),
    }
}

fn of_remark(remark: Remark, options: &ReadOptions) -> Option<Fault> {
    match remark {
        Remark::FarYear if !options.no_trim => Some(Fault::FarYear),
        Remark::HexText if !options.no_trim => Some(Fault::HexText),
        Remark::CodeAsDate => Some(Fault::CodeAsDate),
        Remark::FutureYear => Some(Fault::FutureYear),
        Remark::AmbiguousHour => Some(Fault::AmbiguousHour),
        _ => None,
    }
}
