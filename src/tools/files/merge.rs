//! Joins what changed in the editor's buffer with what changed on disk.

use std::collections::HashMap;

use similar::TextMerge;

/// Merges two texts that both started as `base`. It gives `None` if they changed the same lines in
/// different ways.
pub fn merge(base: &str, buffer: &str, disk: &str) -> Option<String> {
    if base == disk {
        return Some(buffer.to_owned());
    }
    let merge = TextMerge::from_lines(base, buffer, disk);
    if !merge.is_conflicted() {
        return Some(merge.to_string());
    }
    buffer_includes_disk(base, buffer, disk).then(|| buffer.to_owned())
}

/// How often one line occurs in each version.
#[derive(Default)]
struct Occurrences {
    base: usize,
    buffer: usize,
    disk: usize,
}

impl Occurrences {
    fn is_new_on_disk(&self) -> bool {
        self.base == 0 && self.disk > 0
    }

    fn buffer_followed_disk(&self) -> bool {
        let missed_gain = self.disk > self.base && self.buffer < self.disk;
        let missed_loss = self.disk < self.base && self.buffer > self.disk;
        !missed_gain && !missed_loss
    }
}

/// Whether the buffer gained and lost every line that the disk did, as when the user saves and
/// types on. Only a line that is new to the file is taken for proof.
fn buffer_includes_disk(base: &str, buffer: &str, disk: &str) -> bool {
    let mut lines: HashMap<&str, Occurrences> = HashMap::new();
    base.lines().for_each(|line| lines.entry(line).or_default().base += 1);
    buffer.lines().for_each(|line| lines.entry(line).or_default().buffer += 1);
    disk.lines().for_each(|line| lines.entry(line).or_default().disk += 1);
    lines.values().any(Occurrences::is_new_on_disk)
        && lines.values().all(Occurrences::buffer_followed_disk)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str = "a\n-\nb\n";

    #[test]
    fn changes_to_different_lines_are_both_kept() {
        assert_eq!(merge(BASE, "A\n-\nb\n", "a\n-\nB\n").as_deref(), Some("A\n-\nB\n"));
    }

    #[test]
    fn a_buffer_that_was_saved_and_typed_on_wins() {
        let buffer = "A\ntyped\n-\nb\n";
        assert_eq!(merge(BASE, buffer, "A\n-\nb\n").as_deref(), Some(buffer));
    }

    #[test]
    fn different_changes_to_one_line_conflict() {
        assert_eq!(merge(BASE, "typed\n-\nb\n", "formatted\n-\nb\n"), None);
        assert_eq!(merge(BASE, "typed\n-\nb\n", "-\nb\n"), None);
    }
}
