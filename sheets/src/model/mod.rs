//! Makes a table of known values from a seed, writes it as people and programs do, and reads it back: once into its own
//! columns, and once as `--create` would. The reader must give that table, fail just the damaged rows, or ask, and it may
//! ask only of a file that is damaged or has two meanings.
//!
//! | variable | meaning | when unset |
//! |---|---|---|
//! | `FILES` | how many files are made | a quick run |
//! | `FILES_SEED` | the first file's seed; each further file has the next | 1 |
//! | `FILES_FAILING` | after how many failing files the run stops; each is shrunk and shown | 1 |

mod dice;
mod judge;
mod keyed;
mod locale;
mod page;
mod table;
mod text;
mod workbook;

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use self::dice::Dice;
use self::locale::Locale;
use self::page::Page;
use self::table::Table;
use crate::read::tests::build;

const QUICK_RUN: u64 = 1000;
const EVENTS: [&str; 4] = ["read whole", "rows failed", "asked", "typed by --create"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Delimited,
    FixedWidth,
    Xlsx,
    Xls,
    Xlsb,
    Ods,
    Json,
    Xml,
    Parquet,
}

const FORMATS: [Format; 15] = {
    use Format::*;
    [
        Delimited, Delimited, Delimited, Delimited, Delimited, Delimited, FixedWidth, Xlsx, Xls, Xlsb, Ods, Json, Json,
        Xml, Parquet,
    ]
};

struct File {
    name: String,
    bytes: Vec<u8>,
    /// What no reader could know of it.
    options: Json,
}

struct Case {
    format: Format,
    table: Table,
    locale: Locale,
    file: File,
    /// The file before it was packed, or a workbook's lines.
    shown: String,
}

impl File {
    fn new(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into(), options: json!({}) }
    }

    fn packed(self, dice: &mut Dice) -> Self {
        let archived = [(&*self.name, &*self.bytes)];
        let (ending, bytes) = match dice.below(24) {
            19 => (".gz", build::gzip(&self.bytes)),
            20 => (".zst", build::zstd(&self.bytes)),
            21 => (".zip", build::zip(&archived)),
            22 => (".tar", build::tar(&archived)),
            23 => (".tar.gz", build::gzip(build::tar(&archived))),
            _ => return self,
        };
        Self { name: self.name + ending, bytes, ..self }
    }
}

fn case(dice: &mut Dice) -> Case {
    let format = dice.pick(&FORMATS);
    let mut table = Table::new(dice, format != Format::FixedWidth);
    let is_typed_in = matches!(format, Format::Delimited | Format::FixedWidth);
    let locale = if is_typed_in { Locale::new(dice) } else { Locale::PLAIN };
    table.damage_cells(dice, format == Format::Parquet);
    let (file, lines) = match format {
        Format::Delimited => (text::delimited(dice, &mut table, &locale), None),
        Format::FixedWidth => (text::fixed_width(dice, &table, &locale), None),
        Format::Json => (keyed::json(dice, &table), None),
        Format::Xml => (keyed::xml(dice, &table), None),
        Format::Parquet => (keyed::parquet(&table), Some(Page::plain(&table))),
        _ => {
            let page = Page::laid_out(dice, &mut table);
            (workbook::write(dice, format, &page), Some(page))
        }
    };
    table.note_ambiguity(&locale);
    let shown = lines.map_or_else(|| encoding_rs::UTF_8.decode(&file.bytes).0.into(), |page| page.to_string());
    Case { format, table, locale, file: file.packed(dice), shown }
}

#[test]
fn a_file_gives_its_table_or_fails_its_damaged_rows_or_asks() {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().expect(name));
    let (first, files) = (setting("FILES_SEED").unwrap_or(1), setting("FILES").unwrap_or(QUICK_RUN));
    let (mut tally, mut failing) = (BTreeMap::<String, u64>::new(), 0);
    for seed in first..first + files {
        let mut dice = Dice::seeded(seed);
        let made = case(&mut dice);
        match judge::judge(&made) {
            Ok(events) => {
                let events = events.into_iter().map(String::from).chain([format!("{:?}", made.format)]);
                events.for_each(|event| *tally.entry(event).or_default() += 1);
            }
            Err(found) => {
                let fails_alike =
                    |dice: &mut Dice| judge::judge(&case(dice)).is_err_and(|other| other.about == found.about);
                let small = case(&mut dice.shrunk(fails_alike));
                let (File { name, options, .. }, found) = (&small.file, judge::judge(&small).unwrap_err());
                println!(
                    "FILES_SEED={seed} FILES=1: {}: {}\n{name} {options}\n{}\n",
                    found.about, found.detail, small.shown
                );
                failing += 1;
                assert!(failing < setting("FILES_FAILING").unwrap_or(1), "a file was misread");
            }
        }
    }
    println!("seeds {first} to {}: {tally:?}", first + files - 1);
    assert_eq!(failing, 0, "files were misread");
    let wanted = FORMATS.iter().map(|format| format!("{format:?}")).chain(EVENTS.map(String::from));
    let missing: Vec<String> = wanted.filter(|event| files >= QUICK_RUN && !tally.contains_key(event)).collect();
    assert_eq!(missing, [""; 0], "these never occurred");
}
