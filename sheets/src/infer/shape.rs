//! The types that a column's cells look fit for.

use crate::ReadOptions;
use crate::problem::Fault;
use crate::read::{Cell, Mark, Row};
use crate::values::{ColumnReader, ColumnType, DateOrder, DecimalMark, Reading, Remark, ValueOptions};

const LONGEST_WORD: usize = 12;
const TRUTHS: [[&str; 5]; 2] = [["true", "t", "y", "yes", "是"], ["false", "f", "n", "no", "否"]];

/// Narrowest first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Boolean,
    Bigint,
    Numeric,
    Date,
    Timestamp,
    Timestamptz,
    Uuid,
    Jsonb,
    Text,
    /// These are never told by looks.
    Float8,
    Time,
    Interval,
    Bytea,
}

impl Type {
    pub fn sql(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// For a column whose type the file itself gives.
    pub(super) fn declared(declared: &ColumnType) -> Self {
        use Type::*;
        let types =
            [Boolean, Bigint, Numeric, Date, Timestamp, Timestamptz, Uuid, Jsonb, Float8, Time, Interval, Bytea];
        types.into_iter().find(|known| known.read_as() == *declared).unwrap_or(Text)
    }

    pub(crate) fn read_as(self) -> ColumnType {
        let name = match self {
            Self::Boolean => "bool".into(),
            Self::Bigint => "int8".into(),
            _ => self.sql(),
        };
        ColumnType::new(&name, -1, &[])
    }

    /// What is tried next, when a cell does not fit.
    pub(super) fn wider(self) -> Self {
        if self == Self::Bigint { Self::Numeric } else { Self::Text }
    }
}

pub(super) fn fails_any_type(fault: &Fault) -> bool {
    matches!(
        fault,
        Fault::ErrorCell
            | Fault::FormulaWithoutValue
            | Fault::NulCharacter
            | Fault::DigitsLost
            | Fault::MixedCurrency { .. }
            | Fault::MixedUnit { .. }
    )
}

#[derive(Clone)]
pub(super) struct Shapes {
    /// The types that every cell so far looks fit for.
    fitting: Vec<Type>,
    cells: u64,
    /// Those such as `2,5`, which may be a list too.
    lone_commas: u64,
    expects_decimal_comma: bool,
    grouping: Grouping,
    /// A short word that may stand for NULL, and the shapes of the other cells.
    without_word: Option<(String, Box<Shapes>)>,
    /// Whether a true and a false value were seen. A lone `N` or `F` says too little.
    truths: [bool; 2],
    /// For a `timestamp`, with the day first and with the month first.
    readers: [ColumnReader; 2],
    has_date_format: bool,
    scratch: String,
}

/// What the cells say about marks between groups of digits, which an address or a version has too.
#[derive(Clone, Copy, Default)]
struct Grouping {
    /// A bit for each number of groups that some value has.
    counts: u32,
    /// Whether some value has decimals after its groups.
    is_proven: bool,
    /// Whether the owner has named the decimal mark.
    is_named: bool,
    has_address: bool,
}

impl Grouping {
    fn see(&mut self, text: &str) {
        let groups: Vec<&str> = text.split([',', '.']).take(31).collect();
        let has_decimals = (text.contains(',') && text.contains('.')) || (groups.len() == 2 && groups[1].len() != 3);
        self.is_proven |= has_decimals;
        self.has_address |= text.parse::<std::net::Ipv4Addr>().is_ok();
        // One point before three digits is read as a decimal, which takes no mark out.
        self.counts |= 1 << if has_decimals || (groups.len() == 2 && text.contains('.')) { 1 } else { groups.len() };
    }

    /// Amounts differ in size, where codes have one form. A lone comma is left to the reader, which asks.
    fn allows_number(self) -> bool {
        self.counts < 1 << 3
            || self.is_proven
            || (self.is_named && !self.has_address)
            || (self.counts.count_ones() > 1 && !(self.has_address && self.counts & 0b1100 == 0))
    }
}

impl Shapes {
    pub fn new(options: &ReadOptions) -> Self {
        use Type::*;
        let reader = |order| {
            let values = ValueOptions {
                date_order: Some(order),
                date_format: options.date_format.clone(),
                ..Default::default()
            };
            ColumnReader::new(ColumnType::Timestamp(6), &values)
        };
        Self {
            fitting: vec![Boolean, Bigint, Numeric, Date, Timestamp, Timestamptz, Uuid, Jsonb],
            cells: 0,
            lone_commas: 0,
            expects_decimal_comma: options.decimal == Some(DecimalMark::Comma) || options.separator() == Some(";"),
            grouping: Grouping { is_named: options.decimal.is_some(), ..Grouping::default() },
            without_word: None,
            truths: [false; 2],
            readers: [DateOrder::Dmy, DateOrder::Mdy].map(reader),
            has_date_format: options.date_format.is_some(),
            scratch: String::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cells == 0
    }

    /// The one word that makes it text, and the type that it would have without.
    pub fn spoiler(&self) -> Option<(&str, Type)> {
        let (word, others) = self.without_word.as_ref().filter(|_| self.narrowest() == Type::Text)?;
        Some((word.as_str(), others.narrowest())).filter(|(_, found)| *found != Type::Text)
    }

    /// Whether commas would come out of values, though nothing in the column says that they group digits.
    pub fn has_only_lone_commas(&self) -> bool {
        self.grouping.counts == 1 << 2 && !self.grouping.is_proven && !self.grouping.is_named
    }

    pub fn narrowest(&self) -> Type {
        let is_proven = |fitting: &&Type| match fitting {
            Type::Bigint | Type::Numeric if !self.grouping.allows_number() => false,
            Type::Boolean => self.truths == [true; 2],
            Type::Numeric => self.lone_commas == 0 || self.lone_commas * 2 >= self.cells || self.expects_decimal_comma,
            _ => true,
        };
        let mut fitting = self.fitting.iter().filter(is_proven).filter(|_| !self.is_empty()).copied();
        // A date format is given for a reason: `240131` is then no number.
        let dated = fitting.clone().find(|fitting| self.has_date_format && fitting.read_as().has_date());
        dated.or(fitting.next()).unwrap_or(Type::Text)
    }

    pub fn see(&mut self, row: &Row, place: usize) {
        let is_truth = matches!(row.cell(place), Cell::Text(text) if self.is_truth(text));
        match (&mut self.without_word, row.cell(place)) {
            (Some((word, _)), Cell::Text(text)) if word == text => {}
            (Some((_, others)), _) => others.note(row, place),
            (None, Cell::Text(text))
                if text.len() <= LONGEST_WORD && !text.contains(|c: char| c.is_ascii_digit()) && !is_truth =>
            {
                self.without_word = Some((text.to_owned(), self.clone().into()));
            }
            _ => {}
        }
        self.note(row, place);
    }

    fn is_truth(&self, text: &str) -> bool {
        self.fitting.contains(&Type::Boolean) && TRUTHS.iter().flatten().any(|word| word.eq_ignore_ascii_case(text))
    }

    fn note(&mut self, row: &Row, place: usize) {
        // Zeros after the decimals make no code of a number.
        let is_plain = |shown: &str| {
            shown.contains('.') && shown.trim_end_matches('0').trim_end_matches('.') == row.cell(place).to_string()
        };
        let is_masked =
            |shown: &&str| !shown.ends_with('%') && *shown != row.cell(place).to_string() && !is_plain(shown);
        let cell = match (row.cell(place), row.mark(place, Mark::Shown).filter(is_masked)) {
            (Cell::Empty | Cell::Error(_) | Cell::Unsaved, _) => return,
            (Cell::Number { .. }, Some(_)) => Cell::Text(""),
            (cell, _) => cell,
        };
        self.cells += 1;
        if let Cell::Text(text) = cell
            && self.fitting.contains(&Type::Numeric)
        {
            self.grouping.see(text);
            self.lone_commas +=
                u64::from(text.split_once(',').is_some_and(|(_, rest)| rest.len() < 3) && !text.contains('.'));
        }
        let mut fitting = std::mem::take(&mut self.fitting);
        fitting.retain(|candidate| self.fits(cell, *candidate));
        self.fitting = fitting;
    }

    fn fits(&mut self, cell: Cell<'_>, candidate: Type) -> bool {
        match (candidate, cell) {
            (Type::Boolean, Cell::Bool(_) | Cell::Text(_)) => self.fits_boolean(&cell.to_string()),
            (Type::Bigint, Cell::Number { value, .. }) => value.fract() == 0.0,
            (Type::Numeric, Cell::Number { .. } | Cell::Decimal(_)) => true,
            (Type::Bigint, Cell::Text(text) | Cell::Decimal(text)) => {
                let is_grouped = [',', '.'].iter().any(|mark| text.matches(*mark).count() > 1);
                is_number(text) && (text.parse::<i64>().is_ok() || is_grouped)
            }
            (Type::Numeric, Cell::Text(text)) => is_number(text),
            (Type::Date | Type::Timestamp | Type::Timestamptz, _) => self.fits_moment(cell, candidate),
            (Type::Uuid, Cell::Text(text)) => text.len() == 36 && text.split('-').map(str::len).eq([8, 4, 4, 4, 12]),
            (Type::Jsonb, Cell::Text(text) | Cell::Json(text)) => {
                text.starts_with(['{', '['])
                    && !text.contains("\\u0000")
                    && serde_json::from_str::<serde_json::Value>(text).is_ok()
            }
            _ => false,
        }
    }

    fn fits_boolean(&mut self, text: &str) -> bool {
        let is = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        let is_certain = is(&["true", "false"]) || matches!(text, "t" | "f");
        let (is_true, is_false) = (is(&TRUTHS[0]), is(&TRUTHS[1]));
        self.truths = [self.truths[0] || is_certain || is_true, self.truths[1] || is_certain || is_false];
        is_certain || is_true || is_false
    }

    fn fits_moment(&mut self, cell: Cell<'_>, candidate: Type) -> bool {
        // `1.2.10` is more often a version.
        let is_version = matches!(cell, Cell::Text(text) if text.len() < 8 && text.contains('.'));
        let fits = |reader: &mut ColumnReader| {
            self.scratch.clear();
            match reader.read(cell, &mut self.scratch) {
                _ if reader.remarks().contains(&Remark::RoundedSeconds) => false,
                Reading::Value if candidate == Type::Date => {
                    !self.scratch.contains(':') || self.scratch.ends_with(" 00:00:00")
                }
                Reading::Value => candidate == Type::Timestamp || self.scratch.ends_with("infinity"),
                reading => candidate == Type::Timestamptz && reading == Reading::Fault(Fault::UnexpectedOffset),
            }
        };
        !is_version && self.readers.iter_mut().any(fits)
    }
}

/// Whether a number would keep all that the text says. `007`, `+44` and `12E3` are codes.
fn is_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').filter(|digits| *digits != "0").unwrap_or(text);
    let (digits, exponent) = match digits.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, exponent.strip_prefix(['+', '-']).unwrap_or_default()),
        None => (digits, "0"),
    };
    !matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..])
        && digits.ends_with(|c: char| c.is_ascii_digit())
        && digits.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte))
        && exponent.parse::<u8>().is_ok()
        && !crate::values::is_abbreviated(text)
}
