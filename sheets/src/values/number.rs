//! Exact decimal numbers, and how they fit the types of columns.

use std::fmt::{Display, LowerExp, Write};
use std::iter::repeat_n;
use std::str::FromStr;

use super::ColumnType;
use crate::problem::Fault;

/// The significant digits of a spreadsheet's number.
const CELL_DIGITS: i64 = 15;
/// What a `numeric` with no precision holds before and after the point.
const MAX_WHOLE_DIGITS: i64 = 131_072;
const MAX_DECIMALS: i64 = 16_383;
const MONEY_DIGITS: i32 = 19;

/// `digits` times ten to the `exponent`. It is used again for each cell.
#[derive(Clone, Debug, Default)]
pub(super) struct Number {
    negative: bool,
    /// With no zero at either end, and so empty for zero.
    digits: String,
    exponent: i64,
    /// The decimals that were typed, zeros included.
    typed_decimals: i64,
}

impl Number {
    /// Takes the digits on both sides of a decimal mark, and passes over grouping marks.
    pub(super) fn set(&mut self, negative: bool, whole: &[u8], fraction: &[u8], exponent: i64) {
        self.digits.clear();
        let digits = whole.iter().chain(fraction).filter(|byte| byte.is_ascii_digit());
        self.digits.extend(digits.skip_while(|digit| **digit == b'0').map(|digit| char::from(*digit)));
        self.negative = negative;
        self.exponent = exponent - fraction.len() as i64;
        self.typed_decimals = -self.exponent;
        self.trim();
    }

    /// Takes a number cell, to the digits that a spreadsheet shows.
    pub(super) fn set_cell(&mut self, value: f64, scratch: &mut String) {
        let size = value.abs();
        let scaled = (size * 1e4).round();
        // Most cells are short decimals, which need no float formatting.
        if scaled < 1e15 && scaled / 1e4 == size {
            self.set(value < 0.0, itoa::Buffer::new().format(scaled as u64).as_bytes(), b"", -4);
        } else {
            scratch.clear();
            let _ = write!(scratch, "{size:.14e}");
            let (mantissa, exponent) = scratch.split_once('e').unwrap_or_default();
            self.set(value < 0.0, mantissa.as_bytes(), b"", exponent.parse().unwrap_or(0) - (CELL_DIGITS - 1));
        }
        self.typed_decimals = 0;
    }

    fn trim(&mut self) {
        let kept = self.digits.trim_end_matches('0').len();
        self.exponent += (self.digits.len() - kept) as i64;
        self.digits.truncate(kept);
        if kept == 0 {
            self.exponent = 0;
        }
    }

    /// The digits before the point. It is negative for the zeros that follow the point.
    fn magnitude(&self) -> i64 {
        self.digits.len() as i64 + self.exponent
    }

    /// Whether a number cell of this size has had its last digits replaced by zeros.
    pub(super) fn outgrows_a_cell(&self) -> bool {
        self.magnitude() > CELL_DIGITS
    }

    fn fits_scale(&self, scale: i32) -> bool {
        self.digits.is_empty() || -self.exponent <= i64::from(scale)
    }

    /// Rounds half away from zero, as spreadsheets and PostgreSQL do, and says whether that changed it.
    pub(super) fn round(&mut self, scale: i32) -> bool {
        if self.fits_scale(scale) {
            return false;
        }
        let kept = usize::try_from(self.magnitude() + i64::from(scale));
        let up = kept.is_ok_and(|kept| self.digits.as_bytes()[kept] >= b'5');
        self.digits.truncate(kept.unwrap_or(0));
        self.exponent = -i64::from(scale);
        if up {
            while self.digits.ends_with('9') {
                self.digits.pop();
                self.exponent += 1;
            }
            let last = self.digits.pop().map_or(b'0', |digit| digit as u8);
            self.digits.push(char::from(last + 1));
        }
        self.trim();
        true
    }

    /// Appends its digits with no exponent, and at least so many decimals.
    pub(super) fn write_plain(&self, decimals: i64, out: &mut String) {
        let zeros = |count: i64| repeat_n('0', usize::try_from(count).unwrap_or(0));
        let (whole, fraction) = self.digits.split_at(self.magnitude().clamp(0, self.digits.len() as i64) as usize);
        if self.negative && !self.digits.is_empty() {
            out.push('-');
        }
        out.push_str(if whole.is_empty() { "0" } else { whole });
        out.extend(zeros(self.exponent));
        if !fraction.is_empty() || decimals > 0 {
            out.push('.');
            out.extend(zeros(-self.magnitude()));
            out.push_str(fraction);
            out.extend(zeros(decimals + self.exponent.min(0)));
        }
    }

    /// Appends it as a value of a number type, if that holds it.
    pub(super) fn write(&self, column: &ColumnType, keep_scale: bool, out: &mut String) -> Result<(), Fault> {
        let start = out.len();
        match *column {
            ColumnType::Integer { .. } if !self.fits_scale(0) => return Err(Fault::NotAnInteger),
            ColumnType::Integer { .. } if self.magnitude() > 19 => return Err(out_of_range(column)),
            ColumnType::Integer { bits } => {
                self.write_plain(0, out);
                let max = i64::MAX >> (64 - bits);
                if !out[start..].parse().is_ok_and(|value: i64| (-max - 1..=max).contains(&value)) {
                    return Err(out_of_range(column));
                }
            }
            ColumnType::Numeric(Some((_, scale))) if !self.fits_scale(scale) => {
                return Err(Fault::TooManyDecimals { scale });
            }
            ColumnType::Numeric(Some((precision, scale))) => {
                if !self.digits.is_empty() && self.magnitude() > i64::from(precision - scale) {
                    return Err(out_of_range(column));
                }
                self.write_plain(0, out);
            }
            ColumnType::Money { scale, comma } => {
                self.write(&ColumnType::Numeric(Some((MONEY_DIGITS, scale))), false, out)?;
                if let Some(point) = out[start..].find('.').filter(|_| comma) {
                    out.replace_range(start + point..=start + point, ",");
                }
            }
            ColumnType::Real => return self.write_float::<f32>(out),
            ColumnType::Double => return self.write_float::<f64>(out),
            _ if self.magnitude() > MAX_WHOLE_DIGITS || -self.exponent > MAX_DECIMALS => {
                return Err(out_of_range(column));
            }
            _ => self.write_plain(if keep_scale { self.typed_decimals.min(MAX_DECIMALS) } else { 0 }, out),
        }
        Ok(())
    }

    fn write_float<F: FromStr + Display + LowerExp + Into<f64> + Copy>(&self, out: &mut String) -> Result<(), Fault> {
        // Only floating point has a zero with a sign.
        if self.negative && self.digits.is_empty() {
            out.push('-');
        }
        // So few digits name one float each, even of four bytes.
        if self.digits.len() <= 6 && (-5..=6).contains(&self.magnitude()) {
            self.write_plain(0, out);
            return Ok(());
        }
        let start = out.len();
        let _ = write!(out, "{}{}e{}", if self.negative { "-" } else { "" }, self.digits, self.exponent);
        let value =
            out[start..].parse::<F>().ok().filter(|value| (*value).into().is_finite() && (*value).into() != 0.0);
        let value = value.ok_or(Fault::OutOfRange { min: None, max: None })?;
        out.truncate(start);
        let plain = (1e-7..1e21).contains(&value.into().abs());
        let _ = if plain { write!(out, "{value}") } else { write!(out, "{value:e}") };
        Ok(())
    }
}

pub(super) fn out_of_range(column: &ColumnType) -> Fault {
    let (min, max) = match *column {
        ColumnType::Integer { bits } => ((i64::MIN >> (64 - bits)).to_string(), (i64::MAX >> (64 - bits)).to_string()),
        ColumnType::Numeric(Some((precision @ 1..=40, scale @ -40..=40))) => {
            let (mut nines, mut max) = (Number::default(), String::new());
            nines.set(false, &b"9".repeat(precision as usize), b"", -i64::from(scale));
            nines.write_plain(0, &mut max);
            (format!("-{max}"), max)
        }
        _ => return Fault::OutOfRange { min: None, max: None },
    };
    Fault::OutOfRange { min: Some(min), max: Some(max) }
}
