//! `/plugin`.

use super::{Answer, Args, Command, Failure, form};
use crate::tools::plugins::{self, Found};
use crate::tools::{self, Tool, names};
use crate::turn::Turn;
use crate::{sys, text};

pub const COMMANDS: &[Command] = &[Command {
    name: "plugin",
    about: "List and manage plugins",
    forms: &[
        form!("", "List the plugins and the built-in tools", list),
        form!("list|ls", "List the plugins and the built-in tools", list),
        form!("show <name...>", "Show a tool's description and usage", show),
        form!("inspect <name...>", "Show a plugin's file, signature and schema", inspect),
        form!("reload", "Scan again, after you copy a plugin into `~/.chatcli/plugins`", list),
        form!("uninstall|remove|rm <name...>", "Delete a plugin's file", uninstall),
        form!("install <source...>", "Refused here: copy the plugin in yourself", install),
    ],
}];

async fn list(turn: &Turn, args: &Args) -> Answer {
    let process = &turn.session.process;
    let found = plugins::found(process, args.word == "reload").await;
    let rows = found.iter().map(|Found { path, plugin }| match plugin {
        Ok(plugin) => {
            format!("{} {}: {}", text::code(&plugin.name), plugin.version, plugin.description)
        }
        Err(cause) => {
            let file = text::code(path.file_name().unwrap_or_default().display());
            format!("{file}: Not loaded: {cause}.")
        }
    });
    let list = if found.is_empty() {
        let dir = plugins::dir(&process.config);
        format!("No plugins. To add one, copy it and its `.sig` file into `{}`.", dir.display())
    } else {
        text::list(rows)
    };
    let built_in: Vec<_> =
        tools::standard().iter().map(|tool| format!("`{}`", tool.spec.name)).collect();
    Ok(format!(
        "{list}\n\nBuilt in, beside the tools that depend on your set-up: {}.",
        built_in.join(", ")
    ))
}

/// Finds a plugin by its own name, with or without the `@`, or by its file's.
fn find<'a>(found: &'a [Found], name: &str) -> Result<&'a Found, Failure> {
    let is_called = |found: &&Found| {
        let own = |plugin: &plugins::Plugin| {
            names::covers(name, plugin.name.trim_start_matches('@'))
                || plugin.tool.spec.name == name
        };
        found.plugin.as_ref().is_ok_and(own)
    };
    let by_file =
        || found.iter().find(|found| found.path.file_name().is_some_and(|file| file == name));
    found.iter().find(is_called).or_else(by_file).ok_or_else(|| match built_in(name) {
        Some(_) => format!("`{name}` is built in, and has no file.").into(),
        None => format!("there is no plugin `{name}`. `/plugin list` names them.").into(),
    })
}

fn built_in(name: &str) -> Option<&'static Tool> {
    tools::standard().iter().find(|tool| names::covers(name, &tool.spec.name))
}

fn schema(tool: &Tool) -> String {
    let schema = serde_json::to_value(&tool.spec.parameters).unwrap_or_default();
    text::fenced("json", &format!("{schema:#}"))
}

async fn show(turn: &Turn, args: &Args) -> Answer {
    let found = plugins::found(&turn.session.process, false).await;
    let plugin = match (find(&found, &args["name"]), built_in(&args["name"])) {
        (Err(_), Some(tool)) => {
            return Ok(format!(
                "**{}** (built in)\n\n{}\n\n{}",
                tool.spec.name,
                tool.spec.description,
                schema(tool)
            ));
        }
        (found, _) => {
            found?.plugin.as_ref().map_err(|cause| format!("it is not loaded: {cause}."))?
        }
    };
    let usage = text::fenced("text", &plugin.usage);
    Ok(format!("**{}** {}\n\n{}\n\n{usage}", plugin.name, plugin.version, plugin.description))
}

async fn inspect(turn: &Turn, args: &Args) -> Answer {
    let found = plugins::found(&turn.session.process, false).await;
    let Found { path, plugin } = find(&found, &args["name"])?;
    let metadata = tokio::fs::metadata(path).await?;
    let mut answer = format!("- File: `{}`, {} bytes\n", path.display(), metadata.len());
    #[cfg(unix)]
    answer.push_str(&format!(
        "- Mode: {:o}\n",
        std::os::unix::fs::MetadataExt::mode(&metadata) & 0o7777
    ));
    answer += &match plugin {
        Err(cause) => format!("- Not loaded: {cause}."),
        Ok(plugin) => {
            let signer =
                plugin.signer.as_ref().map_or("none".into(), |key| format!("verified by `{key}`"));
            format!(
                "- Signature: {signer}\n- Tool: `{}`\n\n{}",
                plugin.tool.spec.name,
                schema(&plugin.tool)
            )
        }
    };
    Ok(answer)
}

/// Installing builds and runs a stranger's code, and a command has no way to ask first.
async fn install(turn: &Turn, _: &Args) -> Answer {
    Err(Failure::Refused(format!(
        "Denied: installing a plugin needs a confirmation that cannot be given here, so nothing was installed. \
         Copy it and its `.sig` file into `{}`.",
        plugins::dir(&turn.session.process.config).display()
    )))
}

async fn uninstall(turn: &Turn, args: &Args) -> Answer {
    let process = &turn.session.process;
    let path = find(&plugins::found(process, false).await, &args["name"])?.path.clone();
    let answer = format!("Deleted `{}`.", path.display());
    sys::blocking(move || plugins::uninstall(&path)).await?;
    plugins::found(process, true).await;
    Ok(answer)
}
