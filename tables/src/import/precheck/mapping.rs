//! A header that would go unread, though the owner has mapped it for an earlier file with the same headers.

use serde_json::{Map, Value};
use waybill_api::{Result, Source};
use waybill_sheets::problem::shorten;
use waybill_sheets::{Notice, Question, words};

use crate::import::plan::Plan;

const UNKNOWN: &str = "unknown_columns";

/// Asks about such a header, with the earlier mapping as the answer.
pub(super) async fn offer(source: &Source, plan: &Plan, header_set: &str, notices: &mut [Notice]) -> Result<()> {
    let Some(notice) = notices.iter_mut().find(|notice| notice.code == UNKNOWN) else { return Ok(()) };
    let Some(Value::Object(accepted)) = source.accepted_mapping(header_set).await? else { return Ok(()) };
    let is_lost = |(header, column): &(String, Value)| {
        let column = column.as_str().and_then(|name| plan.table.position(name));
        column.is_some_and(|column| !plan.reads_any(&[column]))
            && plan.read.headers.iter().all(|(own, _)| own != header)
    };
    let lost: Map<String, Value> = accepted.into_iter().filter(is_lost).collect();
    let Some(header) = lost.keys().next().map(|header| shorten(header).to_string()) else { return Ok(()) };
    let message = words!(
        "the header \"{header}\" would not be read, though it was mapped for an earlier file with these headers",
        "表头“{header}”不会被读取，但此前表头相同的文件曾为它指定过列"
    );
    let advice = words!("map it again with --header", "请用 --header 再次指定");
    *notice = Notice::new(UNKNOWN, message).settled_by("headers", advice).ask(Question::default().answers([lost]));
    Ok(())
}
