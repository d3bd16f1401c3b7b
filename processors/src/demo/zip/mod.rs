//! The kind `demo_zip`.

mod archive;
#[cfg(test)]
mod tests;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use waybill_api::{
    Batch, Done, Error, Item, Items, Kind, Param, ParamType, PgConnection, Problem, Processor, Result, Selected, Source,
};
use waybill_imports::boundary;
use waybill_sheets::read::{ReadError, encoding_named};

use self::archive::{Archive, Entry};

const TYPES: [&str; 12] = ["txt", "csv", "pdf", "png", "jpg", "jpeg", "doc", "docx", "xls", "xlsx", "ppt", "pptx"];

/// Stores the path and SHA-256 of each file of a ZIP archive in `demo_batch_item`.
///
/// The parameter `encoding` reads names that are not UTF-8. An archive has at most 1,000 files, of 10 MiB each and
/// 200 MiB in all.
#[derive(Clone, Copy, Debug, Default)]
pub struct DemoZip;

/// An item of [`DemoZip`]: where a file is in the archive.
#[derive(Debug, Serialize, Deserialize)]
pub struct DemoEntry {
    index: usize,
    path: String,
}

impl Processor for DemoZip {
    type Item = DemoEntry;

    fn kind(&self) -> Kind {
        let kind = Kind::new("demo_zip").title("Demo: files in a ZIP archive").file(&["zip"]).max_bytes(210 << 20);
        kind.param(Param::new("encoding", ParamType::Text).optional()).batch_size(10).allow(&["*"])
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        encoding(source)?;
        super::create_if_missing(source.db()).await
    }

    async fn precheck(&self, source: &Source, items: &mut Items<DemoEntry>) -> Result<()> {
        let encoding = encoding(source)?;
        let entries = with_archive(source, move |archive| archive.list(encoding)).await?;
        for (no, entry) in (1..).zip(entries) {
            let (key, name) = (format!("{}:{no}", source.task_id()), entry.path.replace('\0', "\u{fffd}"));
            let item = match objection(&entry) {
                Some((code, message)) => Item::fail(no, key, message).problem(Problem::new(code)),
                None => Item::pass(no, key, DemoEntry { index: entry.index, path: entry.path }),
            };
            items.push(item.name(name).location(format!("entry {}", entry.index + 1))).await?;
        }
        Ok(())
    }

    async fn process(&self, tx: &mut PgConnection, item: Selected<DemoEntry>, batch: &mut Batch) -> Result<Done> {
        let DemoEntry { index, path } = item.data;
        let hash = with_archive(batch.source(), move |archive| archive.hash(index)).await?;
        super::insert(tx, batch.source(), item.no, &path, &hash).await
    }
}

fn encoding(source: &Source) -> Result<&'static Encoding> {
    let label = source.params().get("encoding").and_then(Value::as_str);
    encoding_named(label).map_err(|error| Error::reject(error.to_string()))
}

async fn with_archive<T: Send + 'static>(
    source: &Source,
    work: impl FnOnce(&mut Archive) -> Result<T, ReadError> + Send + 'static,
) -> Result<T> {
    let path = source.file().await?.to_owned();
    boundary(async { Ok(tokio::task::spawn_blocking(move || work(&mut Archive::open(&path)?)).await??) }).await
}

/// Why a file is not taken: a code and a message.
fn objection(entry: &Entry) -> Option<(&'static str, String)> {
    let path = &entry.path;
    // Windows drops the dots and spaces at a name's end, and a colon names a drive or a hidden stream.
    let is_unsafe = entry.is_link
        || path.contains(|c: char| c == ':' || c.is_control())
        || path.split('/').any(|step| step != "." && step.trim_end_matches(['.', ' ']).is_empty());
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    if is_unsafe {
        Some(("unsafe_path", message!(demo_zip_unsafe_path).english()))
    } else if !TYPES.iter().any(|known| known.eq_ignore_ascii_case(extension)) {
        Some(("file_type", message!(demo_zip_file_type, names = TYPES.join(", ")).english()))
    } else {
        None
    }
}
