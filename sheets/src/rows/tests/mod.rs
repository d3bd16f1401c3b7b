//! Files as people have them, read into typed columns. A row is `cell|cell`, a fault is `!` and its code,
//! and a question is its code and `?`.

mod cells;
mod containers;
mod headers;
mod inference;
mod values;
mod workbooks;

use std::sync::Arc;

use serde_json::{Value as Json, json};
use waybill_messages::{Diagnostic, Language};

use super::{ColumnSpec, Presence, RowReader, Schema, Value};
use crate::read::{Input, ReadError};
use crate::values::ColumnType;
use crate::{Edits, ReadOptions};

#[derive(Debug)]
struct Loaded {
    rows: Vec<String>,
    warnings: Vec<Diagnostic>,
}

struct File {
    name: &'static str,
    file: tempfile::NamedTempFile,
    edits: Option<Arc<Edits>>,
}

fn file(name: &'static str, bytes: impl AsRef<[u8]>) -> File {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    File { name, file, edits: None }
}

fn csv(text: &str) -> File {
    file("rows.csv", text)
}

impl File {
    fn input(&self, options: Json) -> Input {
        let options: ReadOptions = serde_json::from_value(options).unwrap();
        let (path, name) = (self.file.path().into(), self.name.into());
        let mut input = Input::new(path, name, options, Default::default());
        input.edits.clone_from(&self.edits);
        input
    }

    fn edited(self, row: i64, column: usize, text: &str) -> Self {
        let edits = Edits { cells: [(row, [(column, text.into())].into())].into(), ..Edits::default() };
        Self { edits: Some(edits.into()), ..self }
    }

    /// `columns` are `name` for text, or `name:type`. `money` is `numeric(10, 2)`.
    fn try_with(&self, columns: &str, options: Json) -> Result<Loaded, ReadError> {
        let spec = |column: &str| {
            let (name, type_name) = column.split_once(':').unwrap_or((column, "text"));
            ColumnSpec {
                name: name.into(),
                aliases: Vec::new(),
                comment: None,
                column_type: if type_name == "money" {
                    ColumnType::Numeric(Some((10, 2)))
                } else {
                    ColumnType::new(type_name, -1, &[])
                },
                presence: Presence::Optional,
                has_default: false,
                is_identifier: false,
                sensitive: false,
                keeps_scale: false,
            }
        };
        let (columns, input): (Vec<_>, _) = (columns.split(' ').map(spec).collect(), self.input(options));
        let (width, values) = (columns.len(), input.options.values());
        let schema = Schema { name: "t".into(), is_limited: false, columns };
        let (mut reader, mut rows) = (RowReader::open(input, schema, &values)?, Vec::new());
        let mut again = reader.input().reopen()?;
        while reader.advance()? {
            // A result file and a survey must find the same rows with the settled options alone.
            let mut row = Default::default();
            assert!(again.read(&mut row)?);
            assert!(row.cells().eq(reader.row().cells()) && row.fault() == reader.row().fault(), "{row:?}");
            if let Some(fault) = row.fault() {
                rows.push(format!("!{}", fault.code()));
                continue;
            }
            let mut cells = vec![String::new(); width];
            for (column, cell) in cells.iter_mut().enumerate() {
                if let Value::Fault(fault) = reader.read(column, cell)? {
                    *cell = format!("!{}", fault.code());
                }
            }
            rows.push(cells.join("|"));
        }
        reader.check_settled()?;
        let hidden = reader.hidden_rows();
        let warnings: Vec<Diagnostic> = reader.finish().into_iter().chain(hidden).collect();
        warnings.iter().for_each(assert_fit_for_anyone);
        Ok(Loaded { rows, warnings })
    }

    fn with(&self, columns: &str, options: Json) -> Loaded {
        self.try_with(columns, options).unwrap()
    }

    fn load(&self, columns: &str) -> Loaded {
        self.with(columns, json!({}))
    }

    fn refusal(&self, columns: &str) -> Diagnostic {
        let ReadError::Refused(refusal) = self.try_with(columns, json!({})).unwrap_err() else { panic!("no refusal") };
        assert_fit_for_anyone(&refusal.notice);
        refusal.notice
    }
}

fn assert_fit_for_anyone(notice: &Diagnostic) {
    let [english, chinese] =
        [Language::English, Language::Chinese].map(|language| notice.message.in_language(language));
    assert!(!english.contains("--") && !chinese.contains("--"), "{notice:?}");
    assert!(chinese.contains(|c| ('\u{4e00}'..='\u{9fff}').contains(&c)), "{notice:?}");
}

impl Loaded {
    #[track_caller]
    fn is(&self, rows: &[&str], warnings: &[&str]) {
        assert_eq!(self.rows, rows);
        let code = |notice: &Diagnostic| format!("{}{}", notice.code, if notice.prompt.is_some() { "?" } else { "" });
        assert_eq!(self.warnings.iter().map(code).collect::<Vec<_>>(), warnings);
    }

    fn said(&self) -> String {
        self.warnings.iter().map(|warning| warning.sentence().english() + "\n").collect()
    }
}
