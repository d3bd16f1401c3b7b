//! Knows a totals row by its label.

use super::{Cell, Row, normalize};

const LABELS: &[&str] = &[
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sub-total",
    "sum",
    "summe",
    "gesamt",
    "totale",
    "totaal",
    "итого",
    "Итого",
];
const CJK_LABELS: &[&str] = &["合计", "总计", "小计", "共计", "总合计", "汇总", "合計", "總計", "総計", "小計"];

/// Whether the row's first value is such a label, alone or before a colon or bracket.
#[inline]
pub(super) fn is_totals(row: &Row) -> bool {
    let Some(Cell::Text(text)) = row.cells().find(|cell| !cell.is_empty()) else { return false };
    let label = || text.split([':', '：', '(', '（']).next().unwrap_or(text).trim_end();
    match text.chars().next() {
        Some('t' | 'T' | 'g' | 'G' | 's' | 'S' | 'и' | 'И') => {
            let label = label();
            LABELS.iter().any(|known| known.eq_ignore_ascii_case(label))
        }
        Some('合' | '总' | '小' | '共' | '汇' | '總' | '総') => {
            CJK_LABELS.contains(&normalize(label()).as_str())
        }
        _ => false,
    }
}
