//! How an API says that its answer is one page of a longer list.

use crate::problem::shorten;
use crate::read::normalize;

/// As [`normalize`] spells them.
const MORE: &str = "hasmore hasnext hasnextpage hasprevious haspreviouspage more morerecords moreresults truncated \
    istruncated incompleteresults exceededtransferlimit";
const LAST: &str = "done last islast lastpage islastpage";
const LINKS: &str = "next nextpage nextlink nexturl nextpageurl nextpagetoken nexttoken nextcursor nextoffset \
    nextrecordsurl continuationtoken prev previous prevpage previouspage";
const COUNTS: &str = "count totalcount totalresults totalitems totalrecords totalsize totalelements totalrows numfound";
const PAGES: &str = "page currentpage pagenumber pages totalpages pagecount lastpage";
const OFFSETS: &str = "offset skip startat";
/// Beside one of these, `total` counts records. Elsewhere it may be an amount.
const SIZES: &str = "page limit perpage pagesize maxresults offset skip startat";

/// The first of a document's values that says so, where it lists so many records.
pub(super) fn sign(values: &[(&str, String)], listed: u64) -> Option<String> {
    let is_among = |words: &str, key: &str| words.split(' ').any(|word| word == normalize(key));
    let last_key = |path: &'_ str| path.rsplit('.').next().unwrap_or_default().to_owned();
    let is_paged = values.iter().any(|(path, _)| is_among(SIZES, &last_key(path)));
    let says_so = |(path, value): &&(&str, String)| {
        let (key, number) = (last_key(path), value.parse::<u64>().ok());
        let is_link = is_among(LINKS, &key) || path.split('.').any(|key| key == "next");
        (value == "true" && is_among(MORE, &key))
            || (value == "false" && is_among(LAST, &key))
            || (is_link && !matches!(value.as_str(), "" | "false" | "0" | "-1"))
            || (number > Some(listed) && (is_among(COUNTS, &key) || (is_paged && is_among("total", &key))))
            || (number > Some(1) && is_among(PAGES, &key))
            || (number > Some(0) && is_among(OFFSETS, &key))
    };
    // A link may hold a token.
    let shown =
        |value: &str| if value.len() < 10 && !value.contains(['/', '=']) { value.to_owned() } else { "…".into() };
    values.iter().find(says_so).map(|(path, value)| format!("{}: {}", shorten(path), shown(value)))
}
