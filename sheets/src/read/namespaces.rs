//! XML namespaces. Names are given under the prefix that is usual for their namespace, whatever a file binds to it.

use quick_xml::events::BytesStart;
use quick_xml::name::{PrefixDeclaration, QName};

use super::{ReadError, Result};

/// The parser holds the name of each open element.
pub(super) const LONGEST_NAME: usize = 4096;

const MOST_BINDINGS: usize = 1024;
/// Stands for the prefix of any namespace that has no meaning here.
const FOREIGN: &str = "?";

/// The namespaces that have a meaning here, under their usual prefixes.
const KNOWN: [(&str, &str); 8] = [
    ("office", "urn:oasis:names:tc:opendocument:xmlns:office:1.0"),
    ("table", "urn:oasis:names:tc:opendocument:xmlns:table:1.0"),
    ("text", "urn:oasis:names:tc:opendocument:xmlns:text:1.0"),
    ("style", "urn:oasis:names:tc:opendocument:xmlns:style:1.0"),
    ("calcext", "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"),
    ("xsi", "http://www.w3.org/2001/XMLSchema-instance"),
    ("xsi", "http://www.w3.org/2000/10/XMLSchema-instance"),
    ("xsi", "http://www.w3.org/1999/XMLSchema-instance"),
];

/// The bindings in scope. A usual prefix that a file never declares has its usual meaning.
///
/// quick-xml's resolver searches every binding for every name. This keeps only those that change a meaning, of which
/// most files have none.
#[derive(Default)]
pub(super) struct Namespaces {
    /// Each with the depth of its element, the prefix as written, and the usual one.
    bindings: Vec<(usize, String, &'static str)>,
    depth: usize,
}

impl Namespaces {
    /// Call it for each start tag, before any of its names are resolved.
    pub fn enter(&mut self, element: &BytesStart<'_>) -> Result<()> {
        self.depth += 1;
        if !element.attributes_raw().contains("xmlns") {
            return Ok(());
        }
        for attribute in element.attributes().with_checks(false).map_while(std::result::Result::ok) {
            let prefix = match attribute.key.as_namespace_binding() {
                Some(PrefixDeclaration::Named(prefix)) => prefix,
                Some(PrefixDeclaration::Default) => "",
                None => continue,
            };
            let known = KNOWN.iter().find(|(_, name)| *name == attribute.value.trim());
            let usual = known.map_or(if attribute.value.is_empty() { "" } else { FOREIGN }, |(usual, _)| usual);
            let now = self.usual(prefix);
            let had_meaning = now.is_empty() || KNOWN.iter().any(|(usual, _)| *usual == now);
            if now != usual && (known.is_some() || had_meaning || usual.is_empty()) {
                if self.bindings.len() == MOST_BINDINGS || prefix.len() > LONGEST_NAME {
                    return Err(ReadError::unreadable(message!(xml_namespaces)));
                }
                self.bindings.push((self.depth, prefix.to_owned(), usual));
            }
        }
        Ok(())
    }

    /// Call it for each end tag, once its name is resolved.
    pub fn leave(&mut self) {
        while self.bindings.pop_if(|(depth, ..)| *depth == self.depth).is_some() {}
        self.depth = self.depth.saturating_sub(1);
    }

    /// An element's usual prefix, which is empty if it has no namespace, and its local name.
    pub fn element<'a>(&self, name: QName<'a>) -> (&'a str, &'a str) {
        let (local, prefix) = name.decompose();
        (self.usual(prefix.map_or("", |prefix| prefix.into_inner())), local.into_inner())
    }

    /// The same for an attribute, which the default namespace does not reach.
    pub fn attribute<'a>(&self, name: QName<'a>) -> (&'a str, &'a str) {
        let (local, prefix) = name.decompose();
        (prefix.map_or("", |prefix| self.usual(prefix.into_inner())), local.into_inner())
    }

    fn usual<'a>(&self, prefix: &'a str) -> &'a str {
        self.bindings.iter().rfind(|(_, written, _)| written == prefix).map_or(prefix, |(.., usual)| usual)
    }
}
