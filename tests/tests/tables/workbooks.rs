//! The result workbook and the blank workbook.

use std::io::Read;

use calamine::{Data, Reader, Xlsx, open_workbook};
use rust_xlsxwriter::{Formula, Workbook};
use waybill_tests::Rig;

const PAYMENTS: &str = "CREATE TYPE state AS ENUM ('open', 'paid, in full');
    CREATE TABLE payments (ref text PRIMARY KEY, day date, amount numeric, qty int NOT NULL, state state, note text);
    ALTER TABLE payments ALTER state SET DEFAULT 'open';
    COMMENT ON COLUMN payments.qty IS 'Boxes, not pieces'";

/// Row 2 settles the day and the decimal mark, and is the only one that is imported.
const FILE: &str = "Ref;Day;Amount;Qty;Note;Extra
001;31/01/2024;2,5;1;fine;a
002;03/04/2024;1.234;two;=HYPERLINK(1);b
003;05/06/2024;1,234;;''=kept;c
";

const FIXED: [&str; 2] = ["002|2024-04-03|1234|2|=HYPERLINK(1)", "003|2024-06-05|1.234|3|''=kept"];
const STORED: &str = "SELECT ref, day, trim_scale(amount), qty, note FROM payments WHERE ref > '001' ORDER BY ref";

async fn payments() -> Rig {
    let rig = Rig::working().await;
    rig.sql(PAYMENTS).await;
    rig.file("payments.csv", FILE);
    rig
}

fn cells(rig: &Rig, name: &str) -> Vec<Vec<Data>> {
    let mut workbook: Xlsx<_> = open_workbook(rig.folder().join(name)).unwrap();
    workbook.worksheet_range_at(0).unwrap().unwrap().rows().map(<[Data]>::to_vec).collect()
}

fn lines(rig: &Rig, name: &str) -> Vec<String> {
    cells(rig, name).iter().map(|row| row.iter().map(Data::to_string).collect::<Vec<_>>().join("|")).collect()
}

fn part(rig: &Rig, name: &str, part: &str) -> String {
    let mut archive = zip::ZipArchive::new(std::fs::File::open(rig.folder().join(name)).unwrap()).unwrap();
    let mut xml = String::new();
    archive.by_name(part).unwrap().read_to_string(&mut xml).unwrap();
    xml
}

/// The `<xf>` style of the first sheet's first element that starts so, such as `<c r="A1"`.
fn style(rig: &Rig, name: &str, start: &str, attribute: &str) -> String {
    let (sheet, styles) = (part(rig, name, "xl/worksheets/sheet1.xml"), part(rig, name, "xl/styles.xml"));
    let element = sheet.split_once(start).unwrap().1.split_once('>').unwrap().0;
    let index =
        element.split_once(&format!(" {attribute}=\"")).map_or("0", |(_, rest)| rest.split_once('"').unwrap().0);
    styles.split_once("<cellXfs").unwrap().1.split("<xf ").nth(index.parse::<usize>().unwrap() + 1).unwrap().to_owned()
}

#[tokio::test]
async fn failed_rows_stand_under_their_headers_with_reasons_and_marks() {
    let rig = payments().await;
    rig.cli(&["import", "payments.csv", "--table", "payments", "--errors", "failed.xlsx"]).await.exits(3);
    assert_eq!(
        lines(&rig, "failed.xlsx"),
        [
            "Ref|Day|Amount|Qty|Note|Extra|Waybill row|Waybill reason",
            "002|2024-04-03|1234|two|=HYPERLINK(1)|b|3|Qty \"two\": expected a whole number",
            "003|2024-06-05|1,2340||'''=kept|c|4|Qty: a value is required",
        ]
    );
    let is_marked = |cell| !style(&rig, "failed.xlsx", &format!("<c r=\"{cell}\""), "s").contains("fillId=\"0\"");
    assert_eq!(["C2", "D2", "E2", "A3", "D3"].map(is_marked), [false, true, false, false, true]);
    assert!(!part(&rig, "failed.xlsx", "xl/worksheets/sheet1.xml").contains("<f>"));
}

#[tokio::test]
async fn a_result_workbook_imports_once_it_is_fixed_and_its_values_keep_their_meaning() {
    let rig = payments().await;
    rig.cli(&["import", "payments.csv", "--table", "payments", "--errors", "failed.xlsx"]).await.exits(3);
    rig.cli(&["import", "failed.xlsx", "--table", "payments", "--errors", "again.xlsx"]).await.exits(4);
    assert_eq!(lines(&rig, "again.xlsx")[0], lines(&rig, "failed.xlsx")[0]);

    let mut fixed = Workbook::new();
    let sheet = fixed.add_worksheet();
    for (row, cells) in (0..).zip(cells(&rig, "again.xlsx")) {
        sheet.write_row(row, 0, cells.iter().map(Data::to_string)).unwrap();
    }
    sheet.write_column(1, 3, [2, 3]).unwrap();
    fixed.save(rig.folder().join("fixed.xlsx")).unwrap();
    let task = rig.cli(&["import", "fixed.xlsx", "--table", "payments", "--json"]).await.exits(0).task();
    assert!(task.warnings.iter().all(|warning| !warning.contains("Waybill")), "{:?}", task.warnings);
    assert_eq!(rig.rows(STORED).await, FIXED);
}

#[tokio::test]
async fn a_result_in_csv_runs_no_formula_and_imports_once_it_is_fixed() {
    let rig = payments().await;
    rig.cli(&["import", "payments.csv", "--table", "payments", "--errors", "failed.csv"]).await.exits(3);
    let failed = std::fs::read_to_string(rig.folder().join("failed.csv")).unwrap();
    assert!(failed.starts_with("\u{feff}Ref,") && failed.contains(",'=HYPERLINK(1),"), "{failed}");
    rig.file("fixed.csv", failed.replace(",two,", ",2,").replace("\",,", "\",3,"));
    rig.cli(&["import", "fixed.csv", "--table", "payments"]).await.exits(0);
    assert_eq!(rig.rows(STORED).await, FIXED);
}

#[tokio::test]
async fn the_cells_of_a_workbook_keep_their_types_in_its_result() {
    let rig = Rig::working().await;
    rig.sql("CREATE TABLE stock (qty int, price numeric(6, 2), weight numeric, note text)").await;
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["qty", "price", "weight", "note"]).unwrap().write_row(1, 0, ["x", "", "2,5"]).unwrap();
    sheet.write(2, 0, "y").unwrap().write(2, 1, Formula::new("10/3").set_result("3.3333333333333335")).unwrap();
    sheet.write(2, 2, 1.234).unwrap().write(2, 3, Formula::new("NA()").set_result("#N/A")).unwrap();
    workbook.save(rig.folder().join("stock.xlsx")).unwrap();

    let task = rig.cli(&["import", "stock.xlsx", "--table", "stock", "--errors", "failed.xlsx", "--json"]).await;
    let error = Data::Error(calamine::CellErrorType::NA);
    assert_eq!(cells(&rig, "failed.xlsx")[2][..4], ["y".into(), Data::Float(3.33), Data::Float(1.234), error]);

    rig.cli(&["download", &task.exits(4).task().id.to_string(), "--output", "failed.csv"]).await.exits(0);
    let failed = std::fs::read_to_string(rig.folder().join("failed.csv")).unwrap();
    rig.file("fixed.csv", failed.replace("\nx,", "\n1,").replace("\ny,", "\n2,").replacen("#N/A", "", 1));
    rig.cli(&["import", "fixed.csv", "--table", "stock"]).await.exits(0);
    assert_eq!(
        rig.rows("SELECT qty, price, trim_scale(weight) FROM stock ORDER BY qty").await,
        ["1||2.5", "2|3.33|1.234"]
    );
}

#[tokio::test]
async fn all_rows_get_their_verdicts_in_the_language_of_the_task_and_no_reason_shows_a_sensitive_value() {
    let rig = payments().await;
    rig.config("[kinds.payments]\ntable = \"payments\"\nlanguage = \"zh\"\ncolumns.qty.sensitive = true");
    let task = rig.cli(&["submit", "payments", "payments.csv", "--json"]).await.exits(3).task();
    rig.cli(&["download", &task.id.to_string(), "--all", "--output", "all.xlsx"]).await.exits(0);
    let added: Vec<_> =
        lines(&rig, "all.xlsx").iter().map(|line| line.splitn(7, '|').last().unwrap().to_owned()).collect();
    let header = "Waybill 原行号|Waybill 状态|Waybill 失败原因";
    assert_eq!(added, [header, "2|已新增|", "3|失败|Qty ***：应为整数", "4|失败|Qty：不能为空"]);
    assert_eq!(cells(&rig, "all.xlsx")[2][3], "two");
}

#[tokio::test]
async fn a_row_that_no_workbook_holds_makes_the_result_csv() {
    let rig = payments().await;
    let essay = "x".repeat(40_000);
    rig.file("long.csv", format!("ref,qty,note\n1,one,short\n2,two,{essay}\n"));
    rig.cli(&["import", "long.csv", "--table", "payments", "--errors", "failed.xlsx"])
        .await
        .exits(4)
        .says("failed.xlsx.csv");
    let failed = std::fs::read_to_string(rig.folder().join("failed.xlsx.csv")).unwrap();
    assert!(failed.contains("\n1,one,short,2,") && failed.contains(&format!("\n2,two,{essay},3,")));
}

#[tokio::test]
async fn a_blank_workbook_guides_typing_and_imports_once_it_is_filled() {
    let rig = payments().await;
    rig.cli(&["blank", "--table", "payments", "--output", "blank.xlsx"]).await.exits(0);
    assert_eq!(lines(&rig, "blank.xlsx"), ["ref *|day|amount|qty *|state|note"]);
    assert!(style(&rig, "blank.xlsx", "<col min=\"1\"", "style").starts_with("numFmtId=\"49\""));
    let sheet = part(&rig, "blank.xlsx", "xl/worksheets/sheet1.xml");
    assert!(
        sheet.contains("sqref=\"E2:E1048576\"><formula1>'Waybill choices'!$E$1:$E$2<")
            && sheet.contains("Boxes, not pieces")
    );
    let mut workbook: Xlsx<_> = open_workbook(rig.folder().join("blank.xlsx")).unwrap();
    let choices = workbook.worksheet_range("Waybill choices").unwrap();
    assert_eq!(choices.rows().map(|row| row[0].to_string()).collect::<Vec<_>>(), ["open", "paid, in full"]);

    let untouched = rig.cli(&["import", "blank.xlsx", "--table", "payments", "--json"]).await.exits(0).task();
    assert_eq!((untouched.total, untouched.warnings), (Some(0), vec!["the file has no rows".to_owned()]));
    rig.file("filled.csv", format!("{}\n007|||3|PAID, in full|\n", lines(&rig, "blank.xlsx")[0]));
    rig.cli(&["import", "filled.csv", "--table", "payments"]).await.exits(0);
    assert_eq!(rig.row("SELECT ref, qty, state FROM payments").await, "007|3|paid, in full");
}
