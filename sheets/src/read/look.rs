//! What cells look like before any column gives them a type. It tells labels from values.

use std::collections::HashMap;

use super::{Cell, Row, footer};

/// In lower case.
const NULL_WORDS: &str = "-|--|---|–|—|.|..|?|\\n|null|(null)|<null>|nil|none|na|n/a|n.a.|#n/a|<na>|nan|nat|(blank)|k.a.|\
    missing|unknown|无|なし";
/// Beyond so many characters a text is prose, whatever digits it has.
const LONGEST_CODE: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Look {
    Empty,
    Words,
    Number,
    /// A date or a time, as a cell or in digits.
    Moment,
    Truth,
    /// Of mail or of the web.
    Address,
    /// Letters and digits, such as `A-001`, in the order that this digest stands for.
    Code(u64),
}

/// Whether programs or people write this for an empty value.
pub fn is_null_word(text: &str) -> bool {
    text.len() < 10 && NULL_WORDS.split('|').any(|word| word.eq_ignore_ascii_case(text))
}

impl Look {
    pub fn of(cell: Cell<'_>) -> Self {
        match cell {
            Cell::Text(text) => Self::of_text(text),
            Cell::Number { .. } | Cell::Decimal(_) => Self::Number,
            Cell::DateTime(_) | Cell::Time(_) | Cell::Duration(_) | Cell::BadDate(_) => Self::Moment,
            Cell::Bool(_) => Self::Truth,
            Cell::Empty | Cell::Error(_) | Cell::Unsaved | Cell::Json(_) => Self::Empty,
        }
    }

    fn of_text(text: &str) -> Self {
        let is_word = !text.contains(' ');
        if text.is_empty() || is_null_word(text) || (is_word && text.starts_with('#') && text.ends_with(['!', '?'])) {
            return Self::Empty;
        } else if ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text)) {
            return Self::Truth;
        } else if is_word && (text.contains("://") || text.split_once('@').is_some_and(|(_, host)| host.contains('.')))
        {
            return Self::Address;
        } else if text.len() > LONGEST_CODE || !text.contains(|c: char| c.is_ascii_digit()) {
            return Self::Words;
        } else if text.contains(char::is_alphabetic) && crate::values::is_amount(text) {
            return Self::Number;
        }
        if !text.contains(char::is_alphabetic) {
            let inner = text.trim_matches(|c: char| !c.is_ascii_digit());
            let has_dots = inner.matches('.').count() == 2
                && !inner.contains(',')
                && inner.rsplit('.').next().is_some_and(|it| it.len() != 3);
            return if has_dots || inner.contains(['-', '/', ':']) { Self::Moment } else { Self::Number };
        }
        let class = |c: char| {
            if c.is_ascii_digit() {
                '0'
            } else if c.is_alphabetic() {
                'a'
            } else {
                c
            }
        };
        let (digest, _) = text.chars().map(class).fold((0_u64, '\0'), |(digest, last), class| {
            (if class == last { digest } else { digest.wrapping_mul(131).wrapping_add(class.into()) }, class)
        });
        Self::Code(digest)
    }

    /// Whether it says more than that there is some text.
    pub fn is_typed(self) -> bool {
        !matches!(self, Self::Empty | Self::Words)
    }

    /// Whether a header could look so.
    pub fn is_label(self) -> bool {
        matches!(self, Self::Words | Self::Code(_))
    }
}

/// What most cells of each column look like.
#[derive(Clone, Default)]
pub(super) struct Looks(Vec<Look>);

impl Looks {
    /// So many rows tell it.
    pub const ROWS: usize = 20;

    /// Goes by the first rows, up to where another table may start.
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let (mut counts, mut last) = (Vec::<HashMap<Look, usize>>::new(), None);
        for row in rows.into_iter().take(Self::ROWS).filter(|row| !footer::is_note(row)) {
            if last.replace(row.number).is_some_and(|last| last + 1 < row.number) && is_labels(row) {
                break;
            }
            counts.resize(counts.len().max(row.slots.len()), HashMap::new());
            let looks = counts.iter_mut().zip(row.cells().map(Look::of)).filter(|(_, look)| *look != Look::Empty);
            looks.for_each(|(counts, look)| *counts.entry(look).or_default() += 1);
        }
        let usual = |counts: HashMap<Look, usize>| {
            let cells: usize = counts.values().sum();
            let typed = counts.into_iter().find(|(look, count)| look.is_typed() && count * 2 > cells);
            typed.map_or(if cells == 0 { Look::Empty } else { Look::Words }, |(look, _)| look)
        };
        Self(counts.into_iter().map(usual).collect())
    }

    pub fn column(&self, column: usize) -> Look {
        self.0.get(column).copied().unwrap_or(Look::Empty)
    }

    /// Each of the row's cells that has a look, with that of its column.
    pub fn beside<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = (Look, Look)> + 'a {
        let pairs = row.cells().enumerate().map(|(column, cell)| (Look::of(cell), self.column(column)));
        pairs.filter(|(own, _)| *own != Look::Empty)
    }

    /// Whether some cell of the row has the type of its column.
    pub fn has_value(&self, row: &Row) -> bool {
        self.beside(row).any(|(own, usual)| own.is_typed() && own == usual)
    }

    /// Whether the row has labels over the columns that have types, and no value.
    pub fn is_headed_by(&self, row: &Row) -> bool {
        is_labels(row) && !self.has_value(row) && self.beside(row).any(|(_, usual)| usual.is_typed())
    }

    /// Whether the row leaves a column empty that others fill.
    pub fn has_gap(&self, row: &Row) -> bool {
        self.0.iter().enumerate().any(|(column, usual)| *usual != Look::Empty && row.cell(column).is_empty())
    }
}

pub(super) fn is_labels(row: &Row) -> bool {
    row.cells().all(|cell| cell.is_empty() || Look::of(cell).is_label())
}
