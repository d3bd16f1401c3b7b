//! Cells in a column of numbers.

use super::{ColumnReader, NoValue, Remark};
use crate::problem::Fault;
use crate::read::{Cell, trim};
use crate::values::number_text::{self, Marks};
use crate::values::{ColumnType, DecimalMark, number, words};

impl ColumnReader {
    pub(super) fn append_number(&mut self, cell: Cell<'_>, out: &mut String) -> Result<(), NoValue> {
        let scale = self.column_type.scale();
        let integer = matches!(self.column_type, ColumnType::Integer { .. });
        let unreadable = if integer { Fault::NotAnInteger } else { Fault::NotANumber };
        match cell {
            Cell::Text(text) if text.starts_with(number_text::TRIANGLES) && self.has_opposite()? => {
                return Err(unreadable.into());
            }
            Cell::Text(text) | Cell::Decimal(text) if self.is_canonical(text) => {
                out.push_str(text);
                return Ok(());
            }
            // Only as PostgreSQL writes them: to other programs `nan` is a missing value.
            Cell::Text(word @ ("NaN" | "Infinity" | "-Infinity")) if !integer => {
                if scale.is_some() && word != "NaN" {
                    return Err(number::out_of_range(&self.column_type).into());
                }
                out.push_str(word);
                return Ok(());
            }
            Cell::Text(text) if scale == Some(0) && number_text::is_abbreviated(text) => {
                return Err(Fault::Abbreviated.into());
            }
            Cell::Text(word @ ("inf" | "-inf")) if scale.is_none() => {
                out.push_str(if word == "inf" { "Infinity" } else { "-Infinity" });
                return Ok(());
            }
            Cell::Text(text) => self.set_typed(trim(text), None)?.ok_or(unreadable)?,
            Cell::Decimal(text) => self.set_typed(text, Some(DecimalMark::Point))?.ok_or(unreadable)?,
            Cell::Number { value, computed } => {
                self.number.set_cell(value, &mut self.scratch);
                if self.number.outgrows_a_cell() && !matches!(self.column_type, ColumnType::Real | ColumnType::Double) {
                    return Err(Fault::DigitsLost.into());
                }
                if computed && scale.is_some_and(|scale| rounds_harmlessly(value, scale) && self.number.round(scale)) {
                    self.remarks.push(Remark::RoundedResult);
                }
            }
            _ => return Err(unreadable.into()),
        }
        if self.round && scale.is_some_and(|scale| self.number.round(scale)) {
            self.remarks.push(Remark::Rounded);
        }
        Ok(self.number.write(&self.column_type, self.keep_scale, out)?)
    }

    /// Refuses the currency or the unit of a cell's number format, if the amounts above have another.
    pub fn meet_unit(&mut self, unit: &str) -> Result<(), Fault> {
        let currency = unit
            .chars()
            .map(|c| match c {
                '￥' | '元' | '円' => '¥',
                _ => c,
            })
            .collect::<String>();
        if !self.column_type.is_number() {
            Ok(())
        } else if words::is_currency(&currency) {
            meet_currency(&mut self.currency, &currency)
        } else {
            match self.unit.as_mut().map(|expected| expected.get_or_insert_with(|| unit.to_owned())) {
                Some(expected) if !expected.eq_ignore_ascii_case(unit) => {
                    Err(Fault::MixedUnit { found: unit.into(), expected: expected.clone() })
                }
                _ => Ok(()),
            }
        }
    }

    /// Whether the text is a positive whole number that is too short to need any check.
    #[inline]
    pub(super) fn is_canonical(&self, text: &str) -> bool {
        let safe_digits = match self.column_type {
            ColumnType::Integer { bits } => (bits - 1) as usize * 3 / 10,
            ColumnType::Numeric(Some((precision, scale @ 0..))) => (precision - scale).max(0) as usize,
            _ => 0,
        };
        text.len() <= safe_digits && !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
    }

    /// Takes typed text as `self.number`. Gives `None` if it is no number.
    fn set_typed(&mut self, text: &str, known: Option<DecimalMark>) -> Result<Option<()>, NoValue> {
        let Some(typed) = number_text::split(text, &mut self.scratch) else { return Ok(None) };
        let mark = match known.or(self.decimal) {
            Some(mark) => mark,
            None if self.met_point && !typed.body.contains(&b',') && typed.parts(DecimalMark::Point).is_some() => {
                DecimalMark::Point
            }
            None => match typed.marks() {
                None => return Ok(None),
                Some(Marks::Any) => DecimalMark::Point,
                Some(Marks::Only(DecimalMark::Point)) => {
                    self.met_point = true;
                    DecimalMark::Point
                }
                Some(_) => return Err(NoValue::Unsettled),
            },
        };
        let Some((whole, fraction)) = typed.parts(mark) else { return Ok(None) };
        typed.currency.map_or(Ok(()), |sign| meet_currency(&mut self.currency, sign))?;
        self.number.set(typed.negative, whole, fraction, typed.exponent - if typed.percent { 2 } else { 0 });
        self.remarks.extend(typed.percent.then_some(Remark::Percent));
        Ok(Some(()))
    }
}

/// Whether a formula's result means the same at this scale. Rounding to cents takes a hundredth of it at most, and a
/// whole number loses only the noise of floating point.
fn rounds_harmlessly(value: f64, scale: i32) -> bool {
    let unit = 10_f64.powi(-scale);
    let change = (value - (value / unit).round() * unit).abs();
    change <= 1e-9 || change <= value.abs() * if scale > 0 { 0.01 } else { 1e-12 }
}

fn meet_currency(expected: &mut Option<Option<String>>, sign: &str) -> Result<(), Fault> {
    match expected.as_mut().map(|expected| expected.get_or_insert_with(|| sign.to_owned())) {
        Some(expected) if !words::is_same_currency(expected, sign) => {
            Err(Fault::MixedCurrency { expected: expected.clone() })
        }
        _ => Ok(()),
    }
}
