//! The `git` tool.

use std::sync::Arc;
use std::time::Duration;

use super::inquiry::{Arguments, Inquiry, Subcommand};
use crate::policy::Action;
use crate::session::{CallKind, Session};
use crate::tools::{Access, BuiltIn, ToolInfo, arguments};
use crate::turn::{Output, Permit, PreparedCall};

const TIMEOUT: Duration = Duration::from_secs(300);

pub struct Git;

impl BuiltIn for Git {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "git",
        description: "Look at the git repository, without changing it.",
        aliases: &[],
        in_agent_files: ToolInfo::RUNS_COMMANDS,
        original_names: &["coder"],
        subject: "@coder git",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let mut dir = arguments::resolve(session, &arguments.dir)?;
        let mut path = None;
        if let Some(written) = arguments.path.as_ref().filter(|path| !path.is_empty()) {
            let resolved = arguments::resolve(session, &dir.join(written).to_string_lossy())?;
            // A file in a submodule belongs to that repository, so the policy must judge that one.
            let mut between = resolved.ancestors().skip(1).take_while(|up| up.starts_with(&dir));
            if let Some(inner) = between.find(|up| up.join(".git").exists()) {
                dir = inner.to_owned();
            }
            path = Some(resolved);
        }
        let word = arguments.cmd.word();
        // Users' permission rules know no `git-show`.
        let in_rules = if arguments.cmd.gives_diff() { Subcommand::Diff.word() } else { word };
        let mut action =
            Action::new(format!("{}-{in_rules}", Self::INFO.subject)).reads("dir", dir.clone());
        let mut title = format!("Git: {word}");
        if let Some(path) = &path {
            title += &format!(" {}", session.workspace().short(path));
            action = action.reads("path", path.clone());
        }
        let inquiry = Arc::new(Inquiry { arguments, dir, path });
        let work = move |permit: Permit| {
            let inquiry = inquiry.clone();
            async move { inquiry.run(&permit.turn.session).await.map(Output::from) }
        };
        Ok(PreparedCall::new(title, CallKind::Read, action, work).timeout(TIMEOUT))
    }

    fn uses(arguments: &Arguments, name: &str) -> bool {
        match name {
            "staged" | "cached" => arguments.takes_staged(),
            "name_only" | "name-only" | "context" => arguments.cmd.gives_diff(),
            "stat" | "ref" | "commit" | "revision" | "rev" => {
                arguments.cmd.gives_diff() || arguments.cmd == Subcommand::Log
            }
            "limit" => arguments.cmd == Subcommand::Log,
            "path" | "file" => arguments.cmd != Subcommand::Branch,
            _ => true,
        }
    }
}
