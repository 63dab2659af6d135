//! The languages that have a server, and the setting that names each one's command.

use std::path::Path;

use crate::config::kind::Text;
use crate::config::settings::{self, Setting};

/// The files that one server is in charge of.
pub struct Language {
    pub(super) command: &'static Setting<Text>,
    /// Each extension comes with the name that the protocol has for its language.
    extensions: &'static [(&'static str, &'static str)],
}

pub(super) const ALL: &[Language] = &[
    Language { command: &settings::LSP_GO, extensions: &[("go", "go")] },
    Language { command: &settings::LSP_PYTHON, extensions: &[("py", "python"), ("pyi", "python")] },
    Language {
        command: &settings::LSP_TS,
        extensions: &[
            ("ts", "typescript"),
            ("mts", "typescript"),
            ("cts", "typescript"),
            ("tsx", "typescriptreact"),
            ("js", "javascript"),
            ("mjs", "javascript"),
            ("cjs", "javascript"),
            ("jsx", "javascriptreact"),
        ],
    },
    Language { command: &settings::LSP_RUST, extensions: &[("rs", "rust")] },
    Language { command: &settings::LSP_C, extensions: &[("c", "c"), ("h", "c")] },
    Language {
        command: &settings::LSP_CPP,
        extensions: &[("cpp", "cpp"), ("cc", "cpp"), ("hpp", "cpp")],
    },
    Language { command: &settings::LSP_JAVA, extensions: &[("java", "java")] },
    Language { command: &settings::LSP_RUBY, extensions: &[("rb", "ruby")] },
];

impl Language {
    pub fn of(path: &Path) -> Option<&'static Self> {
        ALL.iter().find(|language| language.id_of(path).is_some())
    }

    pub(super) fn id_of(&self, path: &Path) -> Option<&'static str> {
        let extension = path.extension()?;
        let known = self.extensions.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known));
        known.map(|(_, id)| *id)
    }
}
