//! Seeded noise for the spool's decoder and the header matcher. `FUZZ_ROUNDS` multiplies the cases.

use std::sync::LazyLock;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::json;
use waybill_api::engine::{self, AnyProcessor, Facts, Failure, RawItem, Reaction, Sink, Spooled};
use waybill_ledger::{Error, Segment, SegmentRef, SegmentWriter, Store};
use waybill_sheets::read::Limits;
use waybill_tables::import::TableImport;
use waybill_tests::Rig;

fn cases(count: u64) -> impl Iterator<Item = (u64, StdRng)> {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    (0..count * rounds).map(|seed| (seed, StdRng::seed_from_u64(seed)))
}

fn text(rng: &mut StdRng) -> String {
    let pieces = [
        "order", "no", "Amount", "amont", "due", "date", "数量", "2", "_", "-", " ", "*", " *", "\"", "'", ",", ";",
        "\n", "\t", "\u{feff}", "\u{200b}", "\u{301}", "İ", "ß", "ﷺ", "Ｎｏ", "😀", "\\", "%s", "error", "\0",
    ];
    let text: String = (0..rng.random_range(0..4)).map(|_| *pieces.choose(rng).unwrap()).collect();
    text.repeat(if rng.random_ratio(1, 30) { 500 } else { 1 })
}

/// The data of all items.
static PAYLOADS: LazyLock<Vec<u8>> = LazyLock::new(|| StdRng::seed_from_u64(0).random_iter().take(300).collect());

fn chunks(rng: &mut StdRng) -> Vec<Vec<RawItem>> {
    let item = |rng: &mut StdRng| {
        let failure = rng.random_ratio(1, 5).then(String::new);
        let mut item = RawItem::new(rng.random_range(1..=i64::MAX), text(rng), failure);
        let start = rng.random_range(0..100);
        item.payload = start..start + rng.random_range(0..40) * rng.random_range(1..5);
        item
    };
    (0..rng.random_range(1..4)).map(|_| (0..rng.random_range(0..6)).map(|_| item(rng)).collect()).collect()
}

fn segment(first_chunk: i32, chunks: Vec<Vec<RawItem>>) -> Vec<u8> {
    let mut segment = SegmentWriter::new(first_chunk, 0);
    for items in chunks {
        segment.begin_chunk();
        segment.add(&items[..items.len() / 2], &PAYLOADS);
        segment.add(&items[items.len() / 2..], &PAYLOADS);
    }
    segment.into_bytes().into()
}

fn damage(bytes: &mut Vec<u8>, rng: &mut StdRng) {
    let at = rng.random_range(0..=bytes.len());
    match rng.random_range(0..5) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, rng.random()),
        // An enormous length, and groups nested past any limit.
        2 => drop(bytes.splice(at..at, [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f])),
        3 => drop(bytes.splice(at..at, [0x7b; 2000])),
        _ => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << rng.random_range(0..8)),
    }
}

#[test]
fn a_segment_gives_back_what_passed_the_precheck_or_kept_its_data() {
    for (seed, mut rng) in cases(2000) {
        let (first, chunks) = (rng.random_range(0..i32::MAX - 4), chunks(&mut rng));
        let segment = Segment::from_bytes(segment(first, chunks.clone()).into()).unwrap();
        for (chunk_no, items) in (first..).zip(&chunks) {
            let read = segment.items(chunk_no).unwrap().into_iter().map(|item| (item.no, item.key, item.payload));
            let expected = items.iter().map(|item| match item.notes().message {
                Some(_) if item.payload.is_empty() => Default::default(),
                _ => (item.no, &*item.key, &PAYLOADS[item.payload.clone()]),
            });
            assert!(read.eq(expected), "seed {seed}");
        }
        for outside in [i32::MIN, first - 1, first + chunks.len() as i32, i32::MAX] {
            assert!(matches!(segment.items(outside), Err(Error::Damaged(_))), "seed {seed}");
        }
    }
}

#[test]
fn the_decoder_takes_any_bytes_and_makes_no_more_than_they_hold() {
    for (seed, mut rng) in cases(20_000) {
        let mut bytes = segment(0, chunks(&mut rng));
        (0..rng.random_range(1..4)).for_each(|_| damage(&mut bytes, &mut rng));
        let length = bytes.len();
        let held =
            |items: Vec<Spooled<'_>>| items.iter().map(|item| 1 + item.key.len() + item.payload.len()).sum::<usize>();
        match Segment::from_bytes(bytes.into()).and_then(|segment| segment.items(rng.random_range(0..2)).map(held)) {
            Ok(held) => assert!(held <= length),
            Err(error) => assert!(matches!(error, Error::Damaged(_)), "seed {seed}: {error}"),
        }
    }
}

#[tokio::test]
async fn no_change_to_a_stored_segment_goes_unseen() {
    let folder = tempfile::TempDir::new().unwrap();
    let store =
        Store::open(url::Url::from_directory_path(&folder).unwrap().as_str(), &[], &Default::default()).unwrap();
    for (seed, mut rng) in cases(200) {
        let segment = segment(0, chunks(&mut rng));
        let stored = SegmentRef { chunks: 0..1, digest: store.put_segment(1, segment.clone().into()).await.unwrap() };
        let mut bytes = segment.clone();
        damage(&mut bytes, &mut rng);
        std::fs::write(folder.path().join("task/1/spool").join(&stored.digest), &bytes).unwrap();
        assert_eq!(store.get_segment(1, &stored).await.is_ok(), bytes == segment, "seed {seed}");
    }
}

/// Each column with a value that no other column takes.
const COLUMNS: [(&str, &str); 4] =
    [("order_no", "SO-1"), ("amount", "1.5"), ("due_date", "2024-01-31"), ("数量", "700")];
const ORDERS: &str = "
    CREATE TABLE orders (order_no text NOT NULL CHECK (order_no = 'SO-1'), amount numeric(2, 1) NOT NULL,
                         due_date date NOT NULL, quantity integer NOT NULL);
    COMMENT ON COLUMN orders.quantity IS '数量'";

/// The messages of the rows of a file with these headers and one row.
async fn precheck(rig: &Rig, columns: &[(String, &str)]) -> Result<Vec<Option<String>>, Failure> {
    let mut file = csv::Writer::from_writer(Vec::new());
    file.write_record(columns.iter().map(|(header, _)| header)).unwrap();
    file.write_record(columns.iter().map(|(_, value)| value)).unwrap();
    let facts = Facts { name: "orders.csv".into(), template: json!({ "table": "orders" }), ..Facts::default() };
    let source = engine::source(facts, rig.db.clone(), rig.file("orders.csv", file.into_inner().unwrap()));
    let (sink, mut parcels) = Sink::new();
    AnyProcessor::precheck(&TableImport::new(Limits::default(), 1, Default::default()), &source, sink)
        .await
        .map_err(engine::failure)?;
    Ok(parcels
        .recv()
        .await
        .into_iter()
        .flat_map(|parcel| parcel.items)
        .map(|item| item.notes().message.clone())
        .collect())
}

fn respell(name: &str, rng: &mut StdRng) -> String {
    let respelt = |c: char| match rng.random_range(0..6) {
        0 => c.to_uppercase().to_string(),
        1 if c.is_ascii() => char::from_u32(c as u32 + 0xfee0).unwrap().to_string(),
        2 => format!("{c}{}", [" ", "_", "-", "\u{3000}", "\u{a0}", "\u{200b}", "\n"].choose(rng).unwrap()),
        _ => c.to_string(),
    };
    name.chars().map(respelt).collect()
}

#[tokio::test]
async fn headers_match_in_any_order_case_width_and_spacing() {
    let rig = Rig::new().await;
    rig.sql(ORDERS).await;
    for (seed, mut rng) in cases(100) {
        let mut columns = COLUMNS.map(|(name, value)| (respell(name, &mut rng), value));
        columns.shuffle(&mut rng);
        let messages = precheck(&rig, &columns).await;
        assert!(matches!(messages.as_deref(), Ok([None])), "seed {seed}: {columns:?} gave {messages:?}");
    }
}

#[tokio::test]
async fn any_headers_are_matched_or_refused_in_a_short_message() {
    let rig = Rig::new().await;
    rig.sql(ORDERS).await;
    for (seed, mut rng) in cases(200) {
        let mut columns = COLUMNS.map(|(name, value)| (name.to_owned(), value)).to_vec();
        columns.retain(|_| rng.random_ratio(9, 10));
        columns.extend((0..rng.random_range(1..5)).map(|_| (text(&mut rng), "")));
        columns.shuffle(&mut rng);
        if let Err(failure) = precheck(&rig, &columns).await {
            let is_explained = matches!(failure.reaction, Reaction::Abort | Reaction::Reject);
            assert!(
                is_explained && failure.message.english().chars().count() <= 2048,
                "seed {seed}: {columns:?} gave {failure:?}"
            );
        }
    }
}
