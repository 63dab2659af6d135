//! Which projects the user trusts with their `coder_policy.json` and `.env`.

use std::path::Path;

/// Whether the user trusted this project's files as they are now. `dir` is `~/.chatcli`. Blocks.
pub fn is_trusted(_dir: &Path, _project: &Path) -> bool {
    false
}
