//! `/mcp`.

use std::sync::Arc;

use super::policy::set_consent;
use super::{Answer, Args, Command, Failure, form};
use crate::config::settings;
use crate::mcp::{self, Phase, Server};
use crate::turn::Turn;
use crate::{policy, setup, text};

pub const COMMANDS: &[Command] = &[Command {
    name: "mcp",
    about: "Show and control MCP servers",
    forms: &[
        form!("", "Show each server's state", status),
        form!("status|list [name...]", "Show the state of one server, or of all", status),
        form!("tools [name...]", "List tools as the model and the rules name them", tools),
        form!("start <name...>", "Start a stopped or disabled server", switch),
        form!("stop <name...>", "Stop a server, once its calls in flight finish", switch),
        form!("restart [name...]", "Restart one server, or all that are not stopped", switch),
        form!("reload", "Read the file of servers again", reload),
        form!("logs <name...>", "Show a server's last 200 lines", logs),
        form!("login <name...>", "Log in to a server in the browser", login),
        form!(
            "cursor <on|off>",
            "Use the servers in `~/.cursor/mcp.json`, or stop using them",
            use_cursors
        ),
        form!("logout <name...>", "Forget a server's tokens", logout),
    ],
}];

/// The server of that name, or all of them if the name is empty.
async fn chosen(turn: &Turn, name: &str) -> Result<Vec<Arc<Server>>, Failure> {
    setup::reload_once(turn).await;
    turn.show_notices();
    let mut servers = mcp::servers(&turn.session).await;
    let known: Vec<_> = servers.iter().map(|server| format!("`{}`", server.spec.name)).collect();
    servers.retain(|server| name.is_empty() || server.spec.name == name);
    if servers.is_empty() && !name.is_empty() {
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        return Err(format!("there is no MCP server `{name}`. The servers are: {known}.").into());
    }
    Ok(servers)
}

async fn named(turn: &Turn, args: &Args) -> Result<Arc<Server>, Failure> {
    chosen(turn, &args["name"]).await?.pop().ok_or(Failure::Usage)
}

/// Gives servers that are starting a moment to show how it went.
async fn settle(turn: &Turn, servers: &[Arc<Server>]) {
    let patience = turn.session.config().get(&settings::MCP_START_WAIT);
    let all = futures::future::join_all(servers.iter().map(|server| server.settled()));
    let _ = tokio::time::timeout(patience, all).await;
}

async fn report(turn: &Turn, servers: &[Arc<Server>]) -> Answer {
    settle(turn, servers).await;
    let process = &turn.session.process;
    let problem =
        mcp::file_problem(process).map(|cause| format!("The file was not loaded. {cause}"));
    let listed = match servers {
        [] => {
            let file = process.config.get(&settings::MCP_CONFIG);
            format!(
                "No MCP servers. Add them to `{}` or in your editor's settings.",
                file.display()
            )
        }
        _ => text::list(servers.iter().map(|server| described(server))),
    };
    Ok(problem.into_iter().chain([listed]).collect::<Vec<_>>().join("\n\n"))
}

fn described(server: &Server) -> String {
    let [name, transport, state, tools, about] = server.row();
    let mut parts = vec![state, transport, format!("tools: {tools}"), about];
    parts.retain(|part| !part.is_empty());
    format!("{}: {}", text::code(name), parts.join(" · "))
}

async fn status(turn: &Turn, args: &Args) -> Answer {
    report(turn, &chosen(turn, &args["name"]).await?).await
}

async fn use_cursors(turn: &Turn, args: &Args) -> Answer {
    set_consent(turn, policy::users_cursor_file(&turn.session), args).await?;
    report(turn, &chosen(turn, "").await?).await
}

async fn tools(turn: &Turn, args: &Args) -> Answer {
    let servers = chosen(turn, &args["name"]).await?;
    let mut rows = Vec::new();
    settle(turn, &servers).await;
    for server in &servers {
        let name = &server.spec.name;
        rows.extend(mcp::tools_of(&turn.session, name).await.iter().map(|tool| {
            let about = text::one_line(&tool.spec.description, 120);
            format!("`{}` of {name}: {about}", tool.spec.name)
        }));
    }
    if rows.is_empty() {
        return Ok("No MCP tools. `/mcp` shows the state of each server.".into());
    }
    Ok(text::list(rows))
}

async fn switch(turn: &Turn, args: &Args) -> Answer {
    let mut servers = chosen(turn, &args["name"]).await?;
    for server in &mut servers {
        let phase = server.status().phase;
        let stays_as_it_is = match args.word {
            "start" => matches!(phase, Phase::Starting | Phase::Connected),
            _ => args["name"].is_empty() && matches!(phase, Phase::Stopped | Phase::Disabled),
        };
        if !stays_as_it_is
            && let Some(new) = mcp::switch(&turn.session, &server.spec.name, args.word != "stop")
        {
            *server = new;
        }
    }
    report(turn, &servers).await
}

async fn reload(turn: &Turn, args: &Args) -> Answer {
    mcp::reload(&turn.session.process).await;
    status(turn, args).await
}

async fn logs(turn: &Turn, args: &Args) -> Answer {
    let server = named(turn, args).await?;
    Ok(match server.log.lines().join("\n") {
        lines if lines.is_empty() => format!("`{}` has logged nothing.", server.spec.name),
        lines => text::fenced("text", &lines),
    })
}

async fn login(turn: &Turn, args: &Args) -> Answer {
    let server = named(turn, args).await?;
    turn.say(&mcp::login_through_editor(turn, &server.spec).await?);
    reconnect(turn, server).await
}

async fn logout(turn: &Turn, args: &Args) -> Answer {
    let server = named(turn, args).await?;
    turn.say(&mcp::logout(&turn.session.process.config, &server.spec.name).await?);
    reconnect(turn, server).await
}

async fn reconnect(turn: &Turn, server: Arc<Server>) -> Answer {
    let running = !matches!(server.status().phase, Phase::Stopped | Phase::Disabled);
    report(turn, mcp::switch(&turn.session, &server.spec.name, running).as_slice()).await
}
