//! What is said of a file whose rows may have been loaded before.

use serde_json::json;
use waybill_api::Params;
use waybill_api::engine::{EarlierLoad, Load};
use waybill_sheets::{Notice, Question, ReadOptions, Words, words};
use xxhash_rust::xxh3::xxh3_128;

pub const SAME_FILE: &str = "same_file";

/// `read` are the settled options, and `params` those by which a kind's own code may send the rows elsewhere.
pub fn load(target: Option<String>, read: &ReadOptions, params: &Params) -> Load {
    let params: std::collections::BTreeMap<_, _> = params.iter().collect();
    let part = json!([read.sheet, read.entry, read.record, params]).to_string();
    Load { target, part: format!("{:032x}", xxh3_128(part.as_bytes())) }
}

/// For a file whose rows have keys, and so are not written twice.
pub fn warning(earlier: &EarlierLoad, target: &str) -> Notice {
    Notice::new(SAME_FILE, loaded(earlier, target))
}

/// For a file of which so many rows, from this one on, have no key.
pub fn question(earlier: &EarlierLoad, target: &str, rows: u64, first_row: i64) -> Notice {
    let Words { english, chinese } = loaded(earlier, target);
    let message = words!(
        "{english}, and its rows have no key, so they could stand there twice ({rows} from row {first_row} on)",
        "{chinese}；从第 {first_row} 行起有 {rows} 行没有键，可能被重复写入"
    );
    Notice::new(SAME_FILE, message).ask(Question::default())
}

/// For the rows that a result file marks as written.
pub fn passed_over(rows: u64) -> Notice {
    let message = words!(
        "rows that were passed over, since the file marks them as written and they have no key: {rows}",
        "有 {rows} 行已标记为写入且没有键，因此已跳过"
    );
    Notice::new(SAME_FILE, message)
}

fn loaded(earlier: &EarlierLoad, target: &str) -> Words {
    let EarlierLoad { id, day, .. } = earlier;
    let by = if earlier.is_own { words!(", by task {id}", "（任务 {id}）") } else { Words::verbatim("") };
    let Words { english: by, chinese: by_zh } = by;
    match (earlier.is_same_file, earlier.is_running) {
        (true, true) => words!("the same file is being imported into {target}{by}", "同一文件正在导入 {target}{by_zh}"),
        (true, false) => words!(
            "the same file was already imported into {target} on {day}{by}",
            "同一文件已于 {day} 导入 {target}{by_zh}"
        ),
        (false, _) => words!(
            "a file of this name was imported in part into {target} on {day}{by}",
            "同名文件已于 {day} 部分导入 {target}{by_zh}"
        ),
    }
}
