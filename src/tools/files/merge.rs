//! Joins what changed in the editor's buffer with what changed on disk.

use std::collections::HashMap;

use similar::TextMerge;

/// `base` is what both once held. `None` if they changed the same lines in different ways.
pub fn merge(base: &str, buffer: &str, disk: &str) -> Option<String> {
    if base == disk {
        return Some(buffer.to_owned());
    }
    let merge = TextMerge::from_lines(base, buffer, disk);
    match merge.is_conflicted() {
        false => Some(merge.to_string()),
        true => has_seen(base, buffer, disk).then(|| buffer.to_owned()),
    }
}

/// Whether the buffer gained and lost every line that the disk did, as when the user saves and
/// types on. Only a line that is new to the file is taken for proof.
fn has_seen(base: &str, buffer: &str, disk: &str) -> bool {
    let mut counts: HashMap<&str, [usize; 3]> = HashMap::new();
    for (side, text) in [base, buffer, disk].into_iter().enumerate() {
        text.lines().for_each(|line| counts.entry(line).or_default()[side] += 1);
    }
    let gained = |[base, _, disk]: &[usize; 3]| *base == 0 && *disk > 0;
    let followed = |[base, buffer, disk]: &[usize; 3]| {
        (disk <= base || buffer >= disk) && (disk >= base || buffer <= disk)
    };
    counts.values().any(gained) && counts.values().all(followed)
}
