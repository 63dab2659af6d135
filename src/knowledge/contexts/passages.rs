//! A bundle in memory, searchable by passage.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::bundle::{Bundle, File};
use crate::knowledge::files::Stamp;
use crate::session::Process;
use crate::session::Session;
use crate::sys::Part;
use crate::text::{self, rank};

/// In bytes.
const PASSAGE: usize = 1500;

pub struct Indexed {
    pub bundle: Bundle,
    stamp: Option<Stamp>,
    /// Made at the first search.
    passages: OnceLock<(Vec<Passage>, rank::Index)>,
}

struct Passage {
    file: usize,
    bytes: Range<usize>,
    first_line: usize,
}

/// Sessions that attach the same bundle share it, and it goes with the last of them.
#[derive(Default)]
struct InUse(Mutex<HashMap<PathBuf, Weak<Indexed>>>);

impl Part for InUse {
    type Scope = Process;
}

impl Indexed {
    /// The bundle as it is on disk now.
    pub(super) fn load(session: &Session, path: &Path) -> io::Result<Arc<Self>> {
        let (in_use, stamp) = (session.process.parts.get::<InUse>(), Stamp::of(path));
        let known = in_use.0.lock().get(path).and_then(Weak::upgrade);
        if let Some(known) = known.filter(|known| known.stamp == stamp) {
            return Ok(known);
        }
        let indexed =
            Arc::new(Self { bundle: Bundle::read(path)?, stamp, passages: OnceLock::new() });
        in_use.0.lock().insert(path.to_owned(), Arc::downgrade(&indexed));
        Ok(indexed)
    }

    fn passages(&self) -> &(Vec<Passage>, rank::Index) {
        self.passages.get_or_init(|| {
            let (mut passages, mut index) = (Vec::new(), rank::Index::default());
            for (number, file) in self.bundle.files.iter().enumerate() {
                let content = self.bundle.mode.excerpt(&file.content);
                let (mut start, mut first_line) = (0, 1);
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
    pub(super) fn prepare(&self) {
        self.passages();
    }
}

/// The best passages of all these bundles, each under its path and line.
pub fn search(bundles: &[Arc<Indexed>], query: &str, most: usize) -> Vec<String> {
    let mut found = Vec::new();
    for indexed in bundles {
        let (passages, index) = indexed.passages();
        for hit in index.search(query, most) {
            let passage = &passages[hit.document];
            found.push((hit.score, &indexed.bundle.files[passage.file], passage));
        }
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let quote = |(_, file, passage): (f32, &File, &Passage)| {
        let text = text::fenced("", &file.content[passage.bytes.clone()]);
        format!("## {}:{}\n{text}\n\n", file.path, passage.first_line)
    };
    found.into_iter().take(most).map(quote).collect()
}

/// Ends at a blank line, a line end or a space if there is one in its second half.
fn first_passage(text: &str) -> &str {
    let head = text::head(text, PASSAGE);
    if head.len() == text.len() {
        return text;
    }
    let mut ends =
        ["\n\n", "\n", " "].into_iter().filter_map(|end| Some(head.rfind(end)? + end.len()));
    ends.find(|end| *end > PASSAGE / 2).map_or(head, |end| &head[..end])
}
