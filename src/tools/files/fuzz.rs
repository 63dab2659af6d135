//! A fuzzer's way into patches.

use super::encoding::Encoding;
use super::matching;
use super::patch_format::{self, Operation};

/// Patches a file as both patch tools do. NULs separate the file, the search text and the new text.
/// The search text also serves as the hunks of a patch.
pub fn patch(input: &[u8]) {
    let mut fields = input.splitn(3, |&byte| byte == 0);
    let file = fields.next().unwrap_or_default();
    let Some((text, encoding)) = Encoding::decode(file) else { return };
    assert_eq!(encoding.encode(&text).as_deref(), Ok(file));
    let mut next =
        || encoding.normalize(&String::from_utf8_lossy(fields.next().unwrap_or_default()));
    let search = next();
    let new = next();
    // The tool refuses an empty search text before it comes this far.
    if search.is_empty() {
        return;
    }
    for all in [false, true] {
        if let Ok(patched) = matching::replace(&text, &search, &new, all) {
            assert!(patched.places == 1 || all && patched.places > 1);
            _ = encoding.encode(&patched.text);
        }
    }
    let patch = format!("*** Begin Patch\n*** Update File: a\n{search}\n*** End Patch");
    for file in patch_format::parse(&patch).unwrap_or_default() {
        if let Operation::Update { hunks, .. } = file.operation {
            _ = matching::apply_rounds(&text, &[hunks]);
        }
    }
}
