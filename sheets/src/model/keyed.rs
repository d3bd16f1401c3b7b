//! Tables as programs write them: JSON, XML and Parquet.

use quick_xml::escape::escape;
use serde_json::json;

use super::File;
use super::dice::Dice;
use super::locale::Locale;
use super::table::{Record, Table, Value};
use crate::infer::snake_case;
use crate::read::tests::build;
use crate::values::ColumnType;
use crate::write::parquet::Kind;

fn as_json(value: &Value) -> String {
    match value {
        Value::Empty => "null".into(),
        Value::Id(_) | Value::Count(_) | Value::Cents(_) | Value::Flag(_) => Locale::PLAIN.spell(value),
        _ => json!(Locale::PLAIN.spell(value)).to_string(),
    }
}

fn joined(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}

pub fn json(dice: &mut Dice, table: &Table) -> File {
    let (omits_nulls, comma) = (dice.chance(30), dice.pick(&[",", ",\n  "]));
    let object = |record: &Record| {
        let members =
            table.columns.iter().zip(&record.cells).filter(|(_, cell)| !omits_nulls || **cell != Value::Empty);
        format!("{{{}}}", joined(members.map(|((header, _), cell)| format!("\"{header}\": {}", as_json(cell))), ", "))
    };
    let objects = |separator| joined(table.records.iter().map(object), separator);
    let arrays = || {
        joined(table.records.iter().map(|record| format!("[{}]", joined(record.cells.iter().map(as_json), ","))), comma)
    };
    let headers = json!(table.columns.iter().map(|(header, _)| header).collect::<Vec<_>>());
    let column = |(place, (header, _)): (usize, &(&str, _))| {
        format!("\"{header}\": [{}]", joined(table.records.iter().map(|record| as_json(&record.cells[place])), ","))
    };
    match dice.below(5) {
        0 => File::new("rows.jsonl", objects("\n") + "\n"),
        1 => File::new("rows.json", format!("[{}]", objects(comma))),
        2 => File::new("rows.json", format!("{{\"status\": \"ok\", \"result\": {{\"rows\": [{}]}}}}", objects(comma))),
        3 => File::new("rows.json", format!("{{\"columns\": {headers}, \"data\": [{}]}}", arrays())),
        _ => File::new("rows.json", format!("{{{}}}", joined(table.columns.iter().enumerate().map(column), comma))),
    }
}

pub fn xml(dice: &mut Dice, table: &Table) -> File {
    let style = dice.below(3);
    let field = |((header, _), cell): (&(&str, _), &Value)| {
        let (name, text) = (snake_case(header), escape(Locale::PLAIN.spell(cell)).replace('\n', "&#10;"));
        match style {
            0 => format!("<{name}>{text}</{name}>"),
            1 => format!("<field name=\"{header}\">{text}</field>"),
            _ => format!("{name}=\"{text}\""),
        }
    };
    let row = |record: &Record| {
        let fields = joined(table.columns.iter().zip(&record.cells).map(field), " ");
        if style == 2 { format!("<row {fields}/>") } else { format!("<row>{fields}</row>") }
    };
    let text = format!("<?xml version=\"1.0\"?>\n<rows>\n{}\n</rows>\n", joined(table.records.iter().map(row), "\n"));
    File { options: json!({ "record": "row" }), ..File::new("rows.xml", text) }
}

pub fn parquet(table: &Table) -> File {
    let kind = |column_type| match column_type {
        ColumnType::Integer { .. } => Kind::Int64,
        ColumnType::Numeric(_) => Kind::Decimal { precision: 20, scale: 2 },
        ColumnType::Date => Kind::Date,
        ColumnType::Timestamp(_) => Kind::Timestamp { is_utc: false },
        ColumnType::Boolean => Kind::Boolean,
        _ => Kind::Text,
    };
    let columns: Vec<_> = table.columns.iter().map(|(header, own)| (*header, kind(own.column_type()))).collect();
    let row =
        |record: &Record| record.cells.iter().map(|cell| (*cell != Value::Empty).then(|| cell.canonical())).collect();
    File::new("rows.parquet", build::parquet(&columns, &table.records.iter().map(row).collect::<Vec<_>>()))
}
