//! Pages as workbooks.

use chrono::{NaiveDate, NaiveDateTime};
use quick_xml::escape::escape;
use rust_xlsxwriter::{Formula, Workbook};

use super::dice::Dice;
use super::locale::Locale;
use super::page::Page;
use super::table::Value;
use super::{File, Format};
use crate::read::letters;
use crate::read::tests::binary::{biff, longs, record, shorts, wide};
use crate::read::tests::build::{compound, relation, zip};
use crate::read::tests::ods;

/// The built-in number format for a date with its time.
const DATE_FORMAT: u16 = 22;

pub fn write(dice: &mut Dice, format: Format, page: &Page) -> File {
    match format {
        Format::Xls => File::new("rows.xls", xls(page)),
        Format::Xlsb => File::new("rows.xlsb", xlsb(page)),
        Format::Ods => File::new("rows.ods", ods(page)),
        _ => File::new("rows.xlsx", xlsx(dice, page)),
    }
}

/// Each with its row and column.
fn cells(page: &Page) -> impl Iterator<Item = (u16, u16, &Value)> {
    let cells = (0..)
        .zip(&page.0)
        .flat_map(|(row, line)| (0..).zip(&line.cells).map(move |(column, cell)| (row, column, cell)));
    cells.filter(|(.., cell)| **cell != Value::Empty)
}

/// A number cell's value, and whether it is a date.
fn serial(value: &Value) -> Option<(f64, bool)> {
    let origin = NaiveDateTime::from(NaiveDate::from_ymd_opt(1899, 12, 30)?);
    let days = |moment: NaiveDateTime| Some(((moment - origin).num_seconds() as f64 / 86_400.0, true));
    match *value {
        Value::Day(day) => days(day.into()),
        Value::Moment(moment) => days(moment),
        _ => Some((value.number()?, false)),
    }
}

fn xlsx(dice: &mut Dice, page: &Page) -> Vec<u8> {
    let amounts = dice.pick(&[
        "General",
        "0.00",
        "#,##0.00",
        "\"$\"#,##0.00;[Red](\"$\"#,##0.00)",
        "#,##0.00\\ [$€-407]",
        "#,##0",
    ]);
    let days = dice.pick(&["yyyy-mm-dd", "dd/mm/yyyy", "m/d/yy", "d-mmm-yy", "[$-804]yyyy\"年\"m\"月\"d\"日\""]);
    let (pads_by_format, has_formulas) = (dice.chance(50), dice.chance(50));
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    for (row, column, value) in cells(page) {
        let format = rust_xlsxwriter::Format::new().set_num_format(match value {
            Value::Cents(_) => amounts,
            Value::Day(_) => days,
            Value::Moment(_) => "yyyy-mm-dd hh:mm",
            Value::Digits(_) => "00000",
            _ => "General",
        });
        let (sums, row) = (page.0[usize::from(row)].sums.as_ref().filter(|_| has_formulas), row.into());
        match (value, serial(value), sums) {
            (_, Some((sum, _)), Some(lines)) => {
                let letters = letters(column.into());
                let formula = Formula::new(format!("SUBTOTAL(9,{letters}{}:{letters}{})", lines.start + 1, lines.end));
                sheet.write_formula_with_format(row, column, formula.set_result(sum.to_string()), &format)
            }
            (_, Some((number, _)), None) => sheet.write_with_format(row, column, number, &format),
            (Value::Digits(digits), ..) if pads_by_format && digits.len() == 5 => {
                sheet.write_with_format(row, column, digits.parse::<u32>().unwrap(), &format)
            }
            (Value::Flag(flag), ..) => sheet.write(row, column, *flag),
            _ => sheet.write(row, column, Locale::PLAIN.spell(value)),
        }
        .unwrap();
    }
    workbook.save_to_buffer().unwrap()
}

fn ods(page: &Page) -> Vec<u8> {
    let cell = |value: &Value| {
        let text = escape(Locale::PLAIN.spell(value)).into_owned();
        let attributes = match value {
            Value::Empty => return "<table:table-cell/>".to_owned(),
            Value::Text(_) | Value::Digits(_) => "office:value-type=\"string\"".to_owned(),
            Value::Flag(_) => format!("office:value-type=\"boolean\" office:boolean-value=\"{text}\""),
            Value::Day(_) | Value::Moment(_) => format!("office:value-type=\"date\" office:date-value=\"{text}\""),
            _ => format!("office:value-type=\"float\" office:value=\"{text}\""),
        };
        format!(
            "<table:table-cell {attributes}><text:p>{}</text:p></table:table-cell>",
            text.replace('\n', "</text:p><text:p>")
        )
    };
    let rows = page.0.iter().map(|line| ods::row("", &line.cells.iter().map(cell).collect::<Vec<_>>()));
    ods::book(&format!("<table:table table:name=\"Data\">{}</table:table>", rows.collect::<String>()))
}

fn xls(page: &Page) -> Vec<u8> {
    let begin = |part| biff(0x809, &[&shorts(&[0x600, part, 0, 0, 0, 0, 0, 0])]);
    let style = |format| biff(0xe0, &[&shorts(&[0, format]), &[0; 16]]);
    let book = |sheet_at| {
        let sheet = biff(0x85, &[&longs(&[sheet_at]), &[0, 0, 4, 0], b"Data"]);
        [begin(5), style(0), style(DATE_FORMAT), sheet, biff(0xa, &[])].concat()
    };
    let cell = |(row, column, value): (u16, u16, &Value)| match (value, serial(value)) {
        (_, Some((number, is_date))) => biff(0x203, &[&shorts(&[row, column, is_date.into()]), &number.to_le_bytes()]),
        (Value::Flag(flag), _) => biff(0x205, &[&shorts(&[row, column, 0]), &[(*flag).into(), 0]]),
        _ => {
            let text: Vec<u16> = Locale::PLAIN.spell(value).encode_utf16().collect();
            biff(0x204, &[&shorts(&[row, column, 0, text.len() as u16]), &[1], &shorts(&text)])
        }
    };
    let records = [book(book(0).len() as u32), begin(0x10), cells(page).flat_map(cell).collect(), biff(0xa, &[])];
    compound("Workbook", &records.concat())
}

fn xlsb(page: &Page) -> Vec<u8> {
    let book = [record(0x9c, &[&longs(&[0, 1]), &wide("r1"), &wide("Data")]), record(0x90, &[]), record(0x84, &[])];
    let style = |format| record(0x2f, &[&shorts(&[0, format]), &[0; 12]]);
    let styles = [record(0x267, &[&longs(&[0])]), record(0x269, &[&longs(&[2])]), style(0), style(DATE_FORMAT)];
    let size = longs(&[0, page.0.len() as u32, 0, page.width() as u32]);
    let (mut sheet, mut open) = (vec![record(0x81, &[]), record(0x94, &[&size]), record(0x91, &[])], None);
    for (row, column, value) in cells(page) {
        sheet.extend((open.replace(row) != Some(row)).then(|| record(0, &[&longs(&[row.into()]), &[0; 21]])));
        sheet.push(match (value, serial(value)) {
            (_, Some((number, is_date))) => {
                record(5, &[&longs(&[column.into(), is_date.into()]), &number.to_le_bytes()])
            }
            (Value::Flag(flag), _) => record(4, &[&longs(&[column.into(), 0]), &[(*flag).into()]]),
            _ => record(6, &[&longs(&[column.into(), 0]), &wide(&Locale::PLAIN.spell(value))]),
        });
    }
    sheet.extend([record(0x92, &[]), record(0x82, &[])]);
    zip(&[
        ("_rels/.rels", relation("officeDocument", "xl/workbook.bin").as_bytes()),
        ("xl/workbook.bin", &book.concat()),
        ("xl/styles.bin", &styles.concat()),
        ("xl/_rels/workbook.bin.rels", relation("worksheet", "worksheets/sheet1.bin").as_bytes()),
        ("xl/worksheets/sheet1.bin", &sheet.concat()),
    ])
}
