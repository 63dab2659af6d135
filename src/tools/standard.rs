//! The list of the tools that every run has.

use std::sync::LazyLock;

use super::tool::Tool;
use super::{ask, files, git, shell, todo, waits, web};

/// The order is fixed, since providers cache a request by its beginning.
pub fn standard() -> &'static [Tool] {
    static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
        vec![
            Tool::built_in::<files::ReadFile>(),
            Tool::built_in::<files::ListDirectory>(),
            Tool::built_in::<files::SearchFiles>(),
            Tool::built_in::<files::WriteFile>(),
            Tool::built_in::<files::PatchFile>(),
            Tool::built_in::<files::ApplyPatch>(),
            Tool::built_in::<files::DeleteFile>(),
            Tool::built_in::<files::MoveFile>(),
            Tool::built_in::<shell::RunCommand>(),
            Tool::built_in::<shell::Proc>(),
            Tool::built_in::<git::Git>(),
            Tool::built_in::<ask::AskUser>(),
            Tool::built_in::<web::WebFetch>(),
            Tool::built_in::<web::WebSearch>(),
            Tool::built_in::<todo::Todo>(),
            Tool::built_in::<waits::Park>(),
        ]
    });
    &TOOLS
}
