//! What a workbook says of a cell besides its value.

use std::borrow::Cow;

use crate::read::{Mark, letters};

const AGGREGATES: [&str; 7] = ["SUM(", "SUBTOTAL(", "AGGREGATE(", "AVERAGE(", "COUNT(", "COUNTA(", "SUMIF("];

#[derive(Clone, Default)]
pub(super) struct Extras<'a> {
    /// What the sheet shows, where that means more than the value.
    pub shown: Option<String>,
    pub unit: Option<Cow<'a, str>>,
    pub is_yearless: bool,
    pub is_link: bool,
    pub is_total: bool,
}

impl Extras<'_> {
    pub fn marks(&self) -> impl Iterator<Item = (Mark, &str)> {
        let flags = [(Mark::Yearless, self.is_yearless), (Mark::Link, self.is_link), (Mark::Total, self.is_total)];
        let texts = [(Mark::Shown, self.shown.as_deref()), (Mark::Unit, self.unit.as_deref())];
        let texts = texts.into_iter().filter_map(|(mark, text)| Some((mark, text?)));
        texts.chain(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(mark, _)| (mark, "")))
    }

    /// Notes what the formula of a cell in this column says, as Excel or OpenDocument spells it.
    pub fn note_formula(&mut self, formula: &str, column: u32) {
        let formula = formula.trim_start_matches("of:").trim_start_matches(['=', '+']);
        self.is_link |= formula.starts_with("HYPERLINK(");
        let Some(arguments) = AGGREGATES.iter().find_map(|name| formula.strip_prefix(name)?.strip_suffix(')')) else {
            return;
        };
        let own = letters(column as usize);
        let is_own = |cell: &str| {
            let row =
                cell.trim_start_matches(['[', '.', '$']).strip_prefix(&own).map(|row| row.trim_matches(['$', ']']));
            row.is_some_and(|row| row.parse::<u32>().is_ok())
        };
        let last = arguments.rsplit([',', ';']).next().and_then(|range| range.trim().split_once(':'));
        self.is_total = !arguments.contains('(') && last.is_some_and(|(first, last)| is_own(first) && is_own(last));
    }
}
