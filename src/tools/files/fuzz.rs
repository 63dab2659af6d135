//! A fuzzer's way into patches.

use super::encoding::Encoding;
use super::replace::replace;

/// Patches a file, as `patch_file` does. NULs separate the file, the search text and the new text.
pub fn patch(input: &[u8]) {
    let mut fields = input.splitn(3, |&byte| byte == 0);
    let file = fields.next().unwrap_or_default();
    let Some((text, encoding)) = Encoding::decode(file) else { return };
    let mut next =
        || encoding.normalize(&String::from_utf8_lossy(fields.next().unwrap_or_default()));
    let (search, new) = (next(), next());
    // The tool refuses an empty search text before it comes this far.
    if search.is_empty() {
        return;
    }
    for all in [false, true] {
        if let Ok((patched, places)) = replace(&text, &search, &new, all) {
            assert!(places == 1 || all && places > 1);
            _ = encoding.encode(&patched);
        }
    }
}
