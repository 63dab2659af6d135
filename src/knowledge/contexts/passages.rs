//! A context in memory, searchable by passage.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::content::ContextFile;
use super::context::Context;
use crate::knowledge::files::FileStamp;
use crate::session::{Process, Session};
use crate::sys::Part;
use crate::text::{self, rank};

const PASSAGE_BYTES: usize = 1500;

/// A context as it was read from its file, with an index of its passages.
pub struct Indexed {
    pub context: Context,
    stamp: Option<FileStamp>,
    /// The first search fills this. A passage has the same number here as in the index.
    passages: OnceLock<(Vec<Passage>, rank::Index)>,
}

struct Passage {
    /// The position of its file in the context.
    file: usize,
    bytes: Range<usize>,
    first_line: usize,
}

/// Sessions that attach the same context share it, and it goes with the last of them.
#[derive(Default)]
struct LoadedContexts(Mutex<HashMap<PathBuf, Weak<Indexed>>>);

impl Part for LoadedContexts {
    type Scope = Process;
}

impl Indexed {
    /// The context as it is on disk now.
    pub(super) fn load(session: &Session, path: &Path) -> io::Result<Arc<Self>> {
        let loaded = session.process.parts.get::<LoadedContexts>();
        let stamp = FileStamp::of(path);
        let known = loaded.0.lock().get(path).and_then(Weak::upgrade);
        if let Some(known) = known.filter(|known| known.stamp == stamp) {
            return Ok(known);
        }
        let indexed =
            Arc::new(Self { context: Context::read(path)?, stamp, passages: OnceLock::new() });
        loaded.0.lock().insert(path.to_owned(), Arc::downgrade(&indexed));
        Ok(indexed)
    }

    fn passages(&self) -> &(Vec<Passage>, rank::Index) {
        self.passages.get_or_init(|| {
            let mut passages = Vec::new();
            let mut index = rank::Index::default();
            for (number, file) in self.context.files.iter().enumerate() {
                let content = self.context.mode.excerpt(&file.content);
                let mut start = 0;
                let mut first_line = 1;
                while start < content.len() {
                    let passage = first_passage(&content[start..]);
                    // Of a path, only the name and directory tell what a file is about.
                    index.add(file.path.rsplit(['/', '\\']).take(2).chain([passage]));
                    let bytes = start..start + passage.len();
                    start = bytes.end;
                    passages.push(Passage { file: number, bytes, first_line });
                    first_line += passage.matches('\n').count();
                }
            }
            (passages, index)
        })
    }

    /// Builds the index now, so that no prompt waits for it.
    pub(super) fn build_index(&self) {
        self.passages();
    }
}

/// The best passages of all these contexts, each under its path and line.
pub fn search(contexts: &[Arc<Indexed>], query: &str, most: usize) -> Vec<String> {
    let mut found = Vec::new();
    for indexed in contexts {
        let (passages, index) = indexed.passages();
        for hit in index.search(query, most) {
            let passage = &passages[hit.document];
            found.push((hit.score, &indexed.context.files[passage.file], passage));
        }
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let quote = |(_, file, passage): (f32, &ContextFile, &Passage)| {
        let text = text::fenced("", &file.content[passage.bytes.clone()]);
        format!("## {}:{}\n{text}\n\n", file.path, passage.first_line)
    };
    found.into_iter().take(most).map(quote).collect()
}

/// A passage ends at a blank line, a line end or a space, if there is one in its second half.
fn first_passage(text: &str) -> &str {
    let head = text::head(text, PASSAGE_BYTES);
    if head.len() == text.len() {
        return text;
    }
    let mut ends =
        ["\n\n", "\n", " "].into_iter().filter_map(|end| Some(head.rfind(end)? + end.len()));
    ends.find(|end| *end > PASSAGE_BYTES / 2).map_or(head, |end| &head[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passage_ends_at_the_best_break_of_its_second_half() {
        let paragraph = "word ".repeat(200);
        let text = format!("{paragraph}\n\n{paragraph}");
        assert_eq!(first_passage(&text), format!("{paragraph}\n\n"));
        assert_eq!(first_passage(&"x".repeat(4000)).len(), PASSAGE_BYTES);
        assert_eq!(first_passage("short"), "short");
    }
}
