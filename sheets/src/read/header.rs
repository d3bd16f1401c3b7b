//! Finds the header among a table's first rows, and says how headers are compared.

use std::collections::HashSet;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::look::{Look, Looks, is_labels};
use super::{Cell, ReadError, Row, Rows};
use crate::ReadOptions;

/// How many rows with something in them are searched.
pub(super) const SEARCHED_ROWS: usize = 100;
const SEARCHED_BYTES: usize = 8 << 20;
const LONGEST_HEADER: usize = 4096;
/// More rows than these are a table, and no preamble.
pub(super) const PREAMBLE_ROWS: usize = 8;

/// A row's claim to be the header.
#[derive(Clone, Copy, Default)]
pub(super) struct Candidate {
    pub index: usize,
    /// How many different columns it names.
    pub matches: usize,
    pub filled: usize,
}

impl Candidate {
    /// For a file with no header: how well its rows fit so many columns.
    pub fn fit(rows: &[Row], width: usize) -> Self {
        let widths = || rows.iter().map(|row| row.slots.len());
        let matches = widths().filter(|found| *found == width).count();
        Self {
            index: 0,
            matches: if width == 1 { 1 } else { matches },
            filled: widths().filter(|found| (2..=width).contains(found)).sum(),
        }
    }
}

/// The rows that may be the header, and the error that came before there were enough.
pub(super) fn head(rows: &mut dyn Rows, options: &ReadOptions) -> (Vec<Row>, Option<ReadError>) {
    let (mut head, mut bytes) = (Vec::new(), 0);
    let (first, wanted) = options.header_row.map_or((0, SEARCHED_ROWS), |number| (number, 1));
    while head.len() < wanted && bytes < SEARCHED_BYTES {
        let mut row = Row::default();
        match rows.next(&mut row) {
            Ok(true) if row.number < first => {}
            Ok(true) => {
                bytes += row.text.len();
                head.push(row);
            }
            Ok(false) => break,
            Err(error) => return (head, Some(error)),
        }
    }
    (head, None)
}

/// The first row that names the most columns. If none names any, the one that looks like a header.
pub(super) fn find(rows: &[Row], is_column: &dyn Fn(&str) -> bool) -> Candidate {
    let mut best = Candidate::default();
    for (index, row) in rows.iter().enumerate() {
        let short = row.cells().filter(|cell| !matches!(cell, Cell::Text(text) if text.len() > LONGEST_HEADER));
        let headers = short.map(text_of).filter(|header| !header.is_empty() && is_column(header));
        let matches = headers.map(|header| normalize(&header)).collect::<HashSet<_>>().len();
        // A row counter has no header.
        let filled = row.filled()
            + usize::from(row.cell(0).is_empty() && row.filled() + 1 == row.slots.len() && row.filled() > 1);
        // A title of one cell may be a column's name too.
        let is_fuller = filled > best.filled && best.filled <= 1;
        if matches > best.matches || (matches == best.matches && is_fuller) {
            best = Candidate { index, matches, filled };
        }
    }
    match by_looks(rows).filter(|_| best.matches == 0) {
        Some(index) => Candidate { index, matches: 0, filled: rows[index].filled() },
        None => best,
    }
}

/// The last row of labels before the rows settle into their types, or else the first row that spans those below it.
fn by_looks(rows: &[Row]) -> Option<usize> {
    let upper_quartile = |mut counts: Vec<usize>| {
        counts.sort_unstable();
        counts.get(counts.len() * 3 / 4).copied().unwrap_or(0)
    };
    let usual = upper_quartile(rows.iter().filter(|row| !is_captioned(row)).map(Row::filled).collect());
    let is_wide = |row: &Row| row.filled() * 2 > usual && !is_captioned(row);
    let candidates = || (0..rows.len()).filter(|index| is_wide(&rows[*index]));
    let spans = |index: &usize| {
        let below = &rows[index + 1..];
        below.iter().filter(|row| row.slots.len() > rows[*index].slots.len()).count() * 2 <= below.len()
    };
    let settles = |index: &usize| {
        let (row, below) = (&rows[*index], &rows[index + 1..]);
        let looks = Looks::of(below.iter().filter(|_| is_labels(row)));
        let first = below.iter().find(|next| next.filled() > 1 || row.filled() == 1 || looks.has_value(next));
        looks.is_headed_by(row) && first.is_some_and(|first| looks.has_value(first))
    };
    // Below a blank line, labels may as well head a second table.
    let first = candidates().find(spans);
    let is_first_table = |index: &usize| {
        first.is_none_or(|first| (first + 2..=*index).all(|row| rows[row - 1].number + 1 == rows[row].number))
    };
    let settled = candidates().filter(spans).find(settles);
    let is_headed = first.is_some_and(|first| is_labels(&rows[first]) && !looks_like_data(&rows[first..], &|_| false));
    settled.filter(|index| !is_headed || is_first_table(index) || *index < first.unwrap_or(0) + PREAMBLE_ROWS).or(first)
}

/// Whether it has a label such as `Account:`, whose value stands beside it.
fn is_captioned(row: &Row) -> bool {
    let is_caption = |cell: &Cell<'_>| matches!(cell, Cell::Text(text) if text.ends_with([':', '：']));
    (1..row.filled()).contains(&row.cells().filter(is_caption).count())
        || (row.filled() == 1 && is_caption(&row.cell(0)))
}

/// Whether the first of these rows has cells that name no column and are like those below them.
pub(super) fn looks_like_data(rows: &[Row], is_column: &dyn Fn(&str) -> bool) -> bool {
    let Some((row, below)) = rows.split_first() else { return false };
    let (looks, labels) = (Looks::of(below), Labels::of(row.cells()));
    let is_alike = |(column, cell): (usize, Cell<'_>)| {
        let is_repeated = |other: &Row| other.cell(column) == cell && Labels::of(other.cells()) != labels;
        let is_alike = match Look::of(cell) {
            Look::Empty => false,
            Look::Words => below.iter().any(is_repeated),
            Look::Number if is_series(row) => false,
            look => look == looks.column(column),
        };
        is_alike && !is_column(&text_of(cell))
    };
    row.cells().enumerate().any(is_alike)
}

/// Whether its numbers are years in order, or count up by one, as the headers of a wide table do.
fn is_series(row: &Row) -> bool {
    let numbers = row.cells().filter(|cell| Look::of(*cell) == Look::Number).map(|cell| text_of(cell).parse().ok());
    let Some(numbers) = numbers.collect::<Option<Vec<u32>>>() else { return false };
    let are_years = numbers.iter().all(|year| (1700..2200).contains(year))
        && (numbers.is_sorted_by(|one, next| one < next) || numbers.is_sorted_by(|one, next| one > next));
    (numbers.len() > 1 && are_years)
        || (numbers.len() > 2 && numbers.is_sorted_by(|one, next| next.checked_sub(*one) == Some(1)))
}

/// Where nothing but text follows the first of these rows: a row that is fuller or follows a blank line, and may as well be the header.
pub(super) fn rival(rows: &[Row]) -> Option<u64> {
    let (row, below) = rows.split_first()?;
    let is_rival = |three: &&[Row]| {
        let is_set_off = three[0].number + 1 < three[1].number && three[1].number + 1 == three[2].number;
        is_labels(&three[1]) && three[1].filled() >= row.filled() + usize::from(!is_set_off)
    };
    let rival = rows.windows(3).take(PREAMBLE_ROWS).find(is_rival).map(|three| three[1].number);
    rival.filter(|_| !Looks::of(below).is_headed_by(row))
}

/// The number of a row above a header that is no title: it is as full, has the look of the rows
/// `below` it, or has a header of its own.
pub(super) fn data_among(
    above: &[Row],
    header: Candidate,
    below: &Looks,
    is_column: &dyn Fn(&str) -> bool,
) -> Option<u64> {
    let width = header.filled;
    // Over a single column that is known by its name, a few titles are as full as its rows.
    let titles = if width == 1 && header.matches > 0 { 3 } else { 0 };
    let uncaptioned = || above.iter().filter(|row| !is_captioned(row));
    let full = uncaptioned().filter(|row| row.filled() >= width).nth(titles);
    let is_alike = |row: &&Row| {
        let agrees = |(own, usual): (Look, Look)| own == usual || (own.is_label() && usual == Look::Words);
        row.filled() >= width.min(2) && below.has_value(row) && below.beside(row).all(agrees)
    };
    let has_header = |pair: &&[Row]| find(&pair[..1], is_column).matches > 1 && pair[1].filled() > 1;
    let headed = || above.windows(2).find(has_header).map(|pair| &pair[1]);
    full.or_else(|| uncaptioned().find(is_alike)).or_else(headed).map(Row::number)
}

/// The texts of a row in any order and spelling, by which a header is known again on another sheet.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Labels {
    pub count: usize,
    digest: u64,
}

impl Labels {
    pub fn of<'a>(cells: impl Iterator<Item = Cell<'a>>) -> Self {
        cells.fold(Self::default(), Self::with)
    }

    pub fn with(self, cell: Cell<'_>) -> Self {
        match normalize(&text_of(cell)) {
            label if label.is_empty() => self,
            label => {
                let digest = self.digest.wrapping_add(xxhash_rust::xxh3::xxh3_64(label.as_bytes()));
                Self { count: self.count + 1, digest }
            }
        }
    }
}

/// The headers that two rows make together, if they name more columns than the one row `best`, and all of its.
pub(super) fn join(upper: &Row, lower: &Row, best: &Row, is_column: &dyn Fn(&str) -> bool) -> Option<Vec<String>> {
    let (own, mut group) = (texts_of(best), String::new());
    let mut joined = Vec::new();
    for column in 0..upper.slots.len().max(lower.slots.len()) {
        let (above, below) = (text_of(upper.cell(column)), text_of(lower.cell(column)));
        if above.len().max(below.len()) > LONGEST_HEADER {
            return None;
        }
        // A group's name stands over the first of its columns.
        if !above.is_empty() {
            group.clone_from(&above);
        }
        let both = format!("{group} {below}");
        joined.push(match () {
            _ if below.is_empty() || below == above => {
                group.clear();
                above
            }
            _ if group.is_empty() || (!is_column(&both) && is_column(&below)) => below,
            _ => both,
        });
    }
    let names = |header: &&String| !header.is_empty() && is_column(header);
    let count =
        |headers: &[String]| headers.iter().filter(names).map(|header| normalize(header)).collect::<HashSet<_>>().len();
    let keeps_all = own.iter().zip(&joined).all(|(own, joined)| !names(&own) || names(&joined));
    (upper.number + 1 == lower.number && keeps_all && count(&joined) > count(&own)).then_some(joined)
}

pub(super) fn texts_of(row: &Row) -> Vec<String> {
    let mut headers: Vec<String> = row.cells().map(text_of).collect();
    headers.truncate(headers.iter().rposition(|header| !header.is_empty()).map_or(0, |last| last + 1));
    headers
}

/// Headers end up in messages, where PostgreSQL takes no NUL.
pub(super) fn text_of(cell: Cell<'_>) -> String {
    trim(&cell.to_string()).replace('\0', "\u{fffd}")
}

/// A header or column name without its case, width, spaces, `_`, `-` and the `*` that marks it as required.
pub fn normalize(header: &str) -> String {
    let ignored = |c: char| c.is_whitespace() || matches!(c, '_' | '-' | '*' | '\u{200b}'..='\u{2015}' | '\u{feff}');
    let name: String = match header.is_ascii() {
        true => header.chars().filter(|c| !ignored(*c)).map(|c| c.to_ascii_lowercase()).collect(),
        false => header.nfkc().filter(|c| !ignored(*c)).flat_map(char::to_lowercase).collect(),
    };
    // A name made only of such marks must not equal a missing header.
    if name.is_empty() { header.trim().to_owned() } else { name }
}

/// The text without the white space and the invisible marks at its ends.
pub fn trim(text: &str) -> &str {
    let is_invisible = |c: char| {
        c.is_whitespace()
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
            || matches!(c, '\u{2060}' | '\u{feff}' | '\u{61c}' | '\u{180e}')
    };
    let text = text.trim_start_matches(is_invisible);
    let trimmed = text.trim_end_matches(is_invisible);
    // In India's scripts a joiner shapes the last letter of a word.
    let is_shaped = trimmed.ends_with(|c| ('\u{900}'..='\u{dff}').contains(&c))
        && text[trimmed.len()..].starts_with(['\u{200c}', '\u{200d}']);
    &text[..trimmed.len() + if is_shaped { '\u{200d}'.len_utf8() } else { 0 }]
}

/// The text with its accents composed, if that is another.
pub fn composed(text: &str) -> Option<String> {
    (!text.is_ascii() && !is_nfc(text)).then(|| text.nfc().collect())
}

/// The texts that look the same as this one: with its accents composed, and as code points of their own.
pub fn other_forms(text: &str) -> impl Iterator<Item = String> {
    let decomposed = (!text.is_ascii()).then(|| text.nfd().collect::<String>()).filter(|form| form != text);
    composed(text).into_iter().chain(decomposed)
}
