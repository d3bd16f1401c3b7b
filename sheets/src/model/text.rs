//! Tables as separated text, and in columns of fixed width.

use serde_json::json;

use super::File;
use super::dice::Dice;
use super::locale::Locale;
use super::page::{Line, Page};
use super::table::{Table, Value};

/// So many records show what a whole line is like.
const RECORDS_AROUND_DAMAGE: usize = 4;

struct Dialect {
    separator: &'static str,
    quote: char,
    quotes_all: bool,
    guards: bool,
    /// Whether every line has as many cells as the widest, as a spreadsheet saves it.
    pads: bool,
    /// Whether the empty cells at a line's end are left out.
    is_ragged: bool,
}

pub fn delimited(dice: &mut Dice, table: &mut Table, locale: &Locale) -> File {
    let page = Page::laid_out(dice, table);
    let separator = dice.pick(&[locale.separator, locale.separator, locale.separator, "\t", "|", "~|~"]);
    let separator = if locale.needs_own_separator() { locale.separator } else { separator };
    let (quote, quotes_all, guards) = (if dice.chance(4) { '\'' } else { '"' }, dice.chance(15), dice.chance(15));
    let (pads, is_ragged) = dice.pick(&[(false, false), (false, false), (true, false), (true, false), (false, true)]);
    let dialect = Dialect { separator, quote, quotes_all, guards: guards && quote == '"', pads, is_ragged };
    let mut lines: Vec<Vec<String>> = page.0.iter().map(|line| dialect.cells(line, locale, page.width())).collect();
    if is_ragged {
        doubt_short_lines(table, &page, &lines);
    } else if table.records.len() >= RECORDS_AROUND_DAMAGE && table.columns.len() > 2 && dice.chance(15) {
        damage_line(dice, table, &page, &mut lines);
    }
    let end = dice.pick(&["\n", "\r\n", "\r\n", "\r"]);
    let declared = (separator.len() == 1 && dice.chance(5)).then(|| format!("sep={separator}"));
    let lines: Vec<String> = declared.into_iter().chain(lines.iter().map(|cells| cells.join(separator))).collect();
    let text = lines.join(end) + if is_ragged { end } else { dice.pick(&[end, ""]) };
    let mut file = encoded(dice, if separator == "\t" { "rows.tsv" } else { "rows.csv" }, &text);
    // One column shows no separator, and its values may hold another's.
    if separator.len() > 1
        || (table.columns.len() == 1 && (locale.needs_own_separator() || text.contains([',', ';', '|'])))
    {
        file.options["separator"] = json!(separator);
    }
    if quote == '\'' {
        file.options["quote"] = json!("single");
    }
    file
}

pub fn fixed_width(dice: &mut Dice, table: &Table, locale: &Locale) -> File {
    let page = Page::plain(table);
    let length = |line: &Line, place: usize| locale.spell(&line.cells[place]).chars().count();
    let widest = |place| page.0.iter().map(|line| length(line, place)).max().unwrap() + dice.below(3);
    let widths: Vec<usize> = (0..page.width()).map(widest).collect();
    let padded = |(cell, width): (&Value, &usize)| match cell.number() {
        Some(_) => format!("{:>width$}", locale.spell(cell)),
        None => format!("{:<width$}", locale.spell(cell)),
    };
    let line = |line: &Line| line.cells.iter().zip(&widths).map(padded).collect::<String>() + "\n";
    let mut file = encoded(dice, "rows.txt", &page.0.iter().map(line).collect::<String>());
    file.options["widths"] = json!(widths);
    if locale.needs_own_separator() {
        file.options["decimal"] = json!("comma");
    }
    file
}

impl Dialect {
    fn cells(&self, line: &Line, locale: &Locale, width: usize) -> Vec<String> {
        let mut cells: Vec<String> = line.cells.iter().map(|cell| self.cell(cell, locale)).collect();
        if self.pads {
            cells.resize(width, String::new());
        }
        while cells.pop_if(|cell| self.is_ragged && cell.is_empty()).is_some() {}
        cells
    }

    fn cell(&self, value: &Value, locale: &Locale) -> String {
        let text = match value {
            Value::Digits(digits) if self.guards => return format!("=\"{digits}\""),
            Value::Text(text) if self.guards && text.starts_with('=') => format!("'{text}"),
            _ => locale.spell(value),
        };
        let (quote, needs_quotes) = (self.quote, text.contains([self.quote, '\n']) || text.contains(self.separator));
        match needs_quotes || (self.quotes_all && !text.is_empty()) {
            true => format!("{quote}{}{quote}", text.replace(quote, &format!("{quote}{quote}"))),
            false => text,
        }
    }
}

/// A short line may as well have lost its end, unless most are short, and it is no mere word.
fn doubt_short_lines(table: &mut Table, page: &Page, lines: &[Vec<String>]) {
    let width = table.columns.len();
    let records = || page.0.iter().zip(lines).filter_map(|(line, cells)| Some((line.record?, cells.len())));
    let others = page.0.len() - table.records.len();
    let is_habit = records().filter(|(_, cells)| *cells < width).count() * 2 > table.records.len() + others;
    for (record, cells) in records().filter(|(_, cells)| *cells < width) {
        table.records[record].may_fail |= !is_habit;
        if cells == 1 {
            doubt_neighbours(table, record);
        }
    }
}

/// A lone cell may as well be the end of the record above, or the start of the one below.
fn doubt_neighbours(table: &mut Table, record: usize) {
    table.records.iter_mut().take(record + 2).skip(record.saturating_sub(1)).for_each(|it| it.may_fail = true);
}

fn damage_line(dice: &mut Dice, table: &mut Table, page: &Page, lines: &mut Vec<Vec<String>>) {
    let (record, place) = (dice.below(table.records.len()), dice.below(table.columns.len()));
    let at = page.0.iter().position(|line| line.record == Some(record)).unwrap();
    let halves = lines[at][place]
        .split_once(' ')
        .filter(|_| table.columns[place].1.is_words() && !lines[at][place].contains(['"', '\'']));
    let halves = halves.map(|(first, second)| [first.to_owned(), second.to_owned()]);
    match (dice.below(3), halves) {
        // A separator, or a line break, in a value that has no quotes.
        (0, Some(halves)) => drop(lines[at].splice(place..=place, halves)),
        (1, Some([first, second])) => {
            let rest = [vec![second], lines[at].split_off(place + 1)].concat();
            lines[at][place] = first;
            lines.insert(at + 1, rest);
        }
        _ if lines[at][..place].iter().any(|cell| !cell.is_empty()) => lines[at].truncate(place),
        _ => return,
    }
    table.damage(record);
    if lines[at..].iter().take(2).any(|cells| cells.len() == 1) {
        doubt_neighbours(table, record);
    }
}

fn encoded(dice: &mut Dice, name: &str, text: &str) -> File {
    match dice.below(12) {
        9 => File::new(name, format!("\u{feff}{text}")),
        10 => File::new(name, format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
        11 => {
            File { options: json!({ "encoding": "gb18030" }), ..File::new(name, encoding_rs::GB18030.encode(text).0) }
        }
        _ => File::new(name, text),
    }
}
