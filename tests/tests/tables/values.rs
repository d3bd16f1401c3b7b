//! The cell readers, against PostgreSQL's own verdict on the same text.

use anyhow::Result;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::string::string_regex;
use proptest::test_runner::TestRunner;
use sqlx::{AssertSqlSafe, PgPool};
use waybill_sheets::problem::Field;
use waybill_sheets::read::Cell;
use waybill_sheets::values::{
    ColumnReader, ColumnType, DateOrder, DecimalMark, LonePoint, Reading, ValueOptions, settle,
};
use waybill_tests::Rig;

const CASES: usize = 600;
const ZONE: &str = "Europe/Berlin";

const INTEGER: &str = "[+-]?([0-9]{1,6}|3276[6-9]|214748364[6-9]|922337203685477580[6-9]|0{0,3}[0-9]{17,21})";
const DECIMAL: &str =
    r"[+-]?([0-9]{1,7}|9{3,7}|[0-9]{0,20}\.[0-9]{1,3}0{0,2}|9{4}\.9{1,4})([eE][+-]?[0-9])?|NaN|-?Infinity";
const FLOAT: &str = r"[+-]?[0-9]{1,3}(\.[0-9]{0,19})?(e[+-]?([0-9]|3[5-9]|4[3-7]|30[5-9]|32[2-6]))?|NaN|-?Infinity";
const DAY: &str =
    "(19|20|00)[0-9][1-9]-(0[0-9]|1[0-3])-([0-2][0-9]|3[0-2])|(1900|2000|2023|2024)-02-(28|29|30)|2024-(03-31|10-27)";
const SPELT_DAY: &str = "20[0-9]{2}(0[1-9]|1[0-3])[0-3][0-9]|20[0-9]{2}/[1-9]/[1-3][0-9]|[1-3]?[0-9]/1?[0-9]/20[0-9]{2}|[1-3]?[0-9] (Feb|SEP|march) 20[0-9]{2}";
const CLOCK: &str = r"([01]?[0-9]|2[0-5]):[0-6][0-9](:[0-5][0-9](\.[0-9]{1,3}0{0,4}|\.[0-9]{6})?)?|24:00|([1-9]|1[0-3]):[0-5][0-9] [AP]M";
const UUID: &str = r"\{?([0-9a-fA-F]{4}-?){7}[0-9a-f]{4}g?\}?";

/// Pieces of numbers, dates and JSON in any order.
const JUMBLE: &str = r#"([0-9]{1,4}|[0-9]{8,20}|[-+.,:/ eETZ'"$€¥{}\[\]]|2024|12|31|00|年|月|日|下午|点|分|Jan|pm| BC|１|，|\x00|\PC){0,9}"#;

fn samples<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

fn texts(pattern: &str, count: usize) -> Vec<String> {
    samples(string_regex(pattern).unwrap(), count)
}

async fn type_of(db: &PgPool, declared: &str) -> Result<ColumnType> {
    sqlx::raw_sql(AssertSqlSafe(format!("DROP TABLE IF EXISTS typed; CREATE TABLE typed (v {declared})")))
        .execute(db)
        .await?;
    let (name, typmod): (String, i32) = sqlx::query_as(
        "SELECT typname::text, atttypmod FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
         WHERE attrelid = 'typed'::regclass AND attnum = 1",
    )
    .fetch_one(db)
    .await?;
    Ok(ColumnType::new(&name, typmod, &[]))
}

/// What a column of this type stores for each text. `None` if PostgreSQL refuses it, or would round or cut it.
async fn stored(db: &PgPool, declared: &str, texts: &[Option<String>]) -> Result<Vec<Option<String>>> {
    let unlimited = declared.split('(').next().unwrap();
    let function = format!(
        "CREATE OR REPLACE FUNCTION stored(input text) RETURNS text
         SET DateStyle = 'ISO, DMY' SET TimeZone = '{ZONE}' LANGUAGE plpgsql AS $$
         DECLARE kept {declared}; exact {unlimited};
         BEGIN
             kept := input; exact := input;
             RETURN CASE WHEN kept = exact THEN regexp_replace(kept::text, '^-0$', '0') END;
         EXCEPTION WHEN data_exception THEN RETURN NULL;
         END $$"
    );
    sqlx::raw_sql(AssertSqlSafe(function)).execute(db).await?;
    let each = "SELECT stored(input) FROM unnest($1::text[]) WITH ORDINALITY u(input, place) ORDER BY place";
    Ok(sqlx::query_scalar(each).bind(texts).fetch_all(db).await?)
}

fn read(column_type: &ColumnType, cell: Cell<'_>) -> Option<String> {
    let options = ValueOptions {
        date_order: Some(DateOrder::Dmy),
        decimal: Some(DecimalMark::Point),
        time_zone: Some(ZONE.into()),
        ..ValueOptions::default()
    };
    let mut value = String::new();
    let reading = ColumnReader::new(column_type.clone(), &options).keep_scale().read(cell, &mut value);
    (reading == Reading::Value).then_some(value)
}

/// Asserts that each cell is stored as PostgreSQL would store its text, and fails where PostgreSQL would not.
async fn assert_agreement(db: &PgPool, declared: &str, cases: Vec<(Cell<'_>, String)>) -> Result<()> {
    let column_type = type_of(db, declared).await?;
    let values: Vec<_> = cases.iter().map(|(cell, _)| read(&column_type, *cell)).collect();
    let inputs: Vec<_> = cases.iter().map(|(_, text)| Some(text.clone())).collect();
    let (ours, theirs) = (stored(db, declared, &values).await?, stored(db, declared, &inputs).await?);
    for (place, (cell, _)) in cases.iter().enumerate() {
        assert_eq!(values[place].is_some(), theirs[place].is_some(), "{declared}: {cell:?} gave {:?}", values[place]);
        assert_eq!(ours[place], theirs[place], "{declared}: {cell:?}");
    }
    assert!(theirs.iter().flatten().count() > cases.len() / 20, "{declared}: too few cases are valid");
    Ok(())
}

#[tokio::test]
async fn text_in_a_spelling_that_postgresql_knows_gets_its_verdict() -> Result<()> {
    let rig = Rig::new().await;
    let (moment, any_day) = (format!("({DAY}) ({CLOCK})"), format!("{DAY}|{SPELT_DAY}|-?infinity"));
    let instant = format!("({DAY})[ T]([01][0-9]:[0-5][0-9]:[0-5][0-9])(Z|[+-](0[0-9]|1[0-7])(:?[03]0)?)|{moment}");
    let types: [(&[&str], &str); 9] = [
        (&["smallint", "integer", "bigint"], INTEGER),
        (&["numeric", "numeric(6, 2)", "numeric(5, 0)", "numeric(24, 3)", "numeric(9, -1)"], DECIMAL),
        (&["real", "double precision"], FLOAT),
        (&["date"], &any_day),
        (&["time", "time(0)", "time(2)"], CLOCK),
        (&["timestamp", "timestamp(0)"], &moment),
        (&["timestamptz", "timestamptz(3)"], &instant),
        (&["uuid"], UUID),
        (&["varchar(3)", "bpchar(3)"], "[a汉😀é\u{301}\\\\]{1,5}"),
    ];
    for (names, pattern) in types {
        let texts = texts(pattern, CASES);
        for declared in names {
            let cases = texts.iter().map(|text| (Cell::Text(text), text.clone())).collect();
            assert_agreement(&rig.db, declared, cases).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_number_cell_is_the_number_that_postgresql_makes_of_its_float() -> Result<()> {
    let rig = Rig::new().await;
    let sum = (-99_999..99_999, 0..999, 0..4).prop_map(|(a, b, scale)| {
        let unit = 10_f64.powi(scale);
        f64::from(a) / unit + f64::from(b) / unit
    });
    let floats = samples(prop_oneof![sum, -1e14..1e14, -1e-3..1e-3], CASES);
    let exact =
        "SELECT trim_scale(f::numeric)::text FROM unnest($1::float8[]) WITH ORDINALITY u(f, place) ORDER BY place";
    let texts: Vec<String> = sqlx::query_scalar(exact).bind(&floats).fetch_all(&rig.db).await?;
    for declared in ["numeric", "numeric(7, 2)", "integer"] {
        let cells = floats.iter().map(|value| Cell::Number { value: *value, computed: false });
        assert_agreement(&rig.db, declared, cells.zip(texts.clone()).collect()).await?;
    }

    // A result that rounding would change by more than a hundredth stays as it is, which the column refuses.
    let rounded = "SELECT CASE WHEN abs(round(n, 2) - n) <= abs(n) / 100 THEN round(n, 2) ELSE n END::text
                   FROM unnest($1::float8[]::numeric[]) WITH ORDINALITY u(n, place) ORDER BY place";
    let texts: Vec<String> = sqlx::query_scalar(rounded).bind(&floats).fetch_all(&rig.db).await?;
    let cells = floats.iter().map(|value| Cell::Number { value: *value, computed: true });
    assert_agreement(&rig.db, "numeric(12, 2)", cells.zip(texts).collect()).await
}

#[tokio::test]
async fn whatever_a_reader_accepts_postgresql_stores_exactly() -> Result<()> {
    let rig = Rig::new().await;
    let near_misses =
        format!("({INTEGER}|{DECIMAL}|{DAY}|{SPELT_DAY}|{CLOCK})[ T]?({CLOCK}|[0-9,.€]{{0,4}})( BC|Z|-11)?");
    let texts = [texts(JUMBLE, 4 * CASES), texts(&near_misses, 4 * CASES)].concat();
    for declared in ["smallint", "numeric", "numeric(6, 2)", "real", "date", "time(0)", "timestamp", "timestamptz(3)"] {
        let column_type = type_of(&rig.db, declared).await?;
        let values: Vec<_> = texts.iter().map(|text| read(&column_type, Cell::Text(text))).collect();
        let verdicts = stored(&rig.db, declared, &values).await?;
        for ((text, value), verdict) in texts.iter().zip(&values).zip(&verdicts) {
            assert_eq!(value.is_some(), verdict.is_some(), "{declared}: {text:?} gave {value:?}");
        }
        assert!(values.iter().any(Option::is_some), "{declared}: no case is valid");
    }
    Ok(())
}

#[test]
fn no_cell_makes_a_reader_panic_or_stay_unsettled() {
    let extremes = "[0-9.,]{0,3}[eE][+-]?[0-9]{1,11}|[0-9]{4,9}-(12-31|01-01) (24:00|00:00)([+-]15:59)?( BC)?|\\[{0,9}";
    let texts = [texts(JUMBLE, 8 * CASES), texts(extremes, CASES), texts(SPELT_DAY, CASES), texts(".{0,12}", CASES)];
    let floats = samples(prop_oneof![proptest::num::f64::NORMAL | proptest::num::f64::SUBNORMAL, -1e3..3e6], CASES);
    let mut cells: Vec<Cell<'_>> = Vec::new();
    cells.extend(texts.iter().flatten().flat_map(|text| [Cell::Text(text), Cell::Decimal(text), Cell::Json(text)]));
    cells.extend(floats.iter().flat_map(|&value| {
        [Cell::Number { value, computed: true }, Cell::from_serial(value, value > 9e4), Cell::from_days(value)]
    }));

    let names = "bpchar int2 int8 numeric float4 float8 bool date time timestamp timestamptz uuid json _text inet";
    let mut types: Vec<_> = names.split(' ').map(|name| ColumnType::new(name, -1, &[])).collect();
    types.extend([(10, 2), (2, 5), (3, -2)].map(|size| ColumnType::Numeric(Some(size))));
    types.push(ColumnType::new("state", -1, &["İ".into(), "ß".into()]));
    for column_type in types {
        for cell in &cells {
            let (mut reader, mut out) =
                (ColumnReader::new(column_type.clone(), &ValueOptions::default()), "é".to_owned());
            reader.survey(2, *cell);
            if settle([(&Field::new("v"), &mut reader)], LonePoint::Decimal).is_empty() {
                let reading = reader.read(*cell, &mut out);
                assert_ne!(reading, Reading::Unsettled, "{column_type:?}: {cell:?}");
                assert!(reading == Reading::Value || out == "é", "{column_type:?}: {cell:?} left {out:?}");
                reader.spell_out(&cell.to_string());
            }
        }
    }
}
