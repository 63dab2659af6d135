//! Describes `delegate_subagent`. Its work is a run of the engine, and so is in `engine/subagent.rs`.

use super::info::{Access, ToolInfo};

pub const INFO: ToolInfo = ToolInfo {
    name: "delegate_subagent",
    description: "Give a self-contained task to a subagent with a fresh context, and get its report.",
    aliases: &["Task", "Agent"],
    in_agent_files: &["delegate"],
    original_names: &[],
    subject: "@coder delegate",
    access: Access::Changes,
    waits: false,
    for_subagents: false,
};
