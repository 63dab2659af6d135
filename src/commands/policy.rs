//! `/policy`, and the editing of rules behind `/config security`.

use std::path::PathBuf;

use super::{Answer, Args, Command, Failure, form};
use crate::config::ApprovalLevel;
use crate::policy::{
    self, Circumstances, Decision, EXEC, Explanation, Rules, approval, confinement, file, hosts,
};
use crate::sys::blocking;
use crate::trust::Standing;
use crate::trust::consent::{self, Consent};
use crate::turn::{Event, Turn};
use crate::{checkpoint, setup, text, trust};

pub const COMMANDS: &[Command] = &[Command {
    name: "policy",
    about: "Choose what runs without asking",
    forms: &[
        form!("", "Show the approval level, the rule files and the project's trust", status),
        form!("status", "Show the approval level, the rule files and the project's trust", status),
        form!(
            "mode [plan|interactive|edits|sandbox|auto]",
            "Set the approval level of this thread",
            mode
        ),
        form!("allow <prefix...>", "Allow commands that start so, in this thread", allow),
        form!("rules", "List the rules in force", rules),
        form!(
            "forget [pattern...]",
            "Remove a thread's prefix, a host or a saved rule; alone, all of the thread's",
            forget
        ),
        form!(
            "trust",
            "Obey this project's `.env`, rules, hooks and MCP servers until their files change",
            set_trust
        ),
        form!("untrust", "Stop trusting this project", set_trust),
        form!(
            "explain <command...>",
            "Say how a command would be judged, without running it",
            explain
        ),
        form!(
            "<plan|interactive|edits|sandbox|auto>",
            "Set the approval level of this thread",
            mode
        ),
    ],
}];

async fn load(turn: &Turn) -> Rules {
    let session = turn.session.clone();
    let rules = blocking(move || Rules::load(&session)).await;
    turn.show_notices();
    rules
}

/// Says what the session's level means, and for the sandbox what confines commands.
async fn describe_level(turn: &Turn) -> String {
    let level = approval::level(&turn.session);
    let mut described = format!("approval level is **{level}**. {}", level.description());
    if level == ApprovalLevel::Sandbox {
        let session = turn.session.clone();
        described += &match blocking(move || confinement::backend(&session)).await {
            Ok(backend) => {
                format!(" It uses {backend}. {}", backend.weakness().unwrap_or_default())
            }
            Err(cause) => format!(" {cause}"),
        };
    }
    described.trim_end().to_owned()
}

async fn status(turn: &Turn, _: &Args) -> Answer {
    let rules = load(turn).await;
    let config = turn.session.config();
    let workspace = turn.session.workspace();
    let path = file::user_path(&config);
    let (exists, trusted) = blocking(move || {
        (file::user_path(&config).exists(), trust::is_trusted(&config.dir(), &workspace.cwd))
    })
    .await;
    let mut status = format!(
        "The {}\n\n- Rules in force: {}\n- Your file: `{}`{}\n- This project: {}, with {} `{}`",
        describe_level(turn).await,
        rules.all.len(),
        path.display(),
        if exists { "" } else { " (none yet, so the defaults apply)" },
        if trusted { "trusted" } else { "not trusted" },
        if rules.has_project_file { "its own" } else { "no" },
        trust::POLICY_FILE,
    );
    let allowed_hosts = [
        ("thread", turn.session.approval.get().hosts),
        ("project", hosts::of_project(&turn.session).await),
    ];
    for (scope, hosts) in allowed_hosts.iter().filter(|(_, hosts)| !hosts.is_empty()) {
        status += &format!("\n- Hosts allowed for this {scope}: `{}`", hosts.join("`, `"));
    }
    Ok(status)
}

async fn mode(turn: &Turn, args: &Args) -> Answer {
    let word = &args["plan|interactive|edits|sandbox|auto"];
    if word.is_empty() {
        return status(turn, args).await;
    }
    let level = word.parse().map_err(|_| Failure::Usage)?;
    set_level(turn, level).await
}

async fn set_level(turn: &Turn, level: ApprovalLevel) -> Answer {
    if let Err(cause) = approval::set_level(&turn.session, level).await {
        let level = approval::level(&turn.session);
        return Err(Failure::Refused(format!("{cause} The level stays **{level}**.")));
    }
    turn.audience.send(Event::SessionChanged);
    Ok(format!("For this thread, the {}", describe_level(turn).await))
}

/// Returns `text` without one pair of quotes around all of it.
fn unwrapped(text: &str) -> &str {
    let inside = |quote| {
        text.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains(quote))
    };
    ['"', '\'', '`'].into_iter().find_map(inside).unwrap_or(text).trim()
}

fn for_prefix(prefix: &str) -> String {
    format!("{EXEC} --cmd {prefix}")
}

async fn allow(turn: &Turn, args: &Args) -> Answer {
    let prefix = unwrapped(&args["prefix"]);
    if !prefix.contains(char::is_alphanumeric) {
        return Err(Failure::Usage);
    }
    approval::allow_pattern(&turn.session, for_prefix(prefix));
    Ok(format!(
        "In this thread, commands that start with `{prefix}` run unasked, unless they are \
         dangerous or denied. Each command of a chain must be allowed by itself."
    ))
}

pub(super) async fn rules(turn: &Turn, _: &Args) -> Answer {
    let rules = load(turn).await.all;
    if rules.is_empty() {
        return Ok("There are no rules.".into());
    }
    let lines = rules.iter().map(|rule| {
        format!("**{}** {} ({})", rule.decision, text::code(&rule.pattern), rule.source)
    });
    Ok(text::list(lines))
}

async fn forget(turn: &Turn, args: &Args) -> Answer {
    let pattern = unwrapped(&args["pattern"]);
    let is_meant = |own: &str| pattern.is_empty() || own == pattern || own == for_prefix(pattern);
    let forgot_prefix = approval::forget(&turn.session, is_meant);
    if pattern.is_empty() {
        return Ok("No command prefix or host is allowed for this thread now.".into());
    }
    if hosts::of_project(&turn.session).await.iter().any(|host| host == pattern) {
        let session = turn.session.clone();
        let host = pattern.to_owned();
        blocking(move || {
            trust::hosts::set(&session.config().dir(), &session.workspace().cwd, &host, false)
        })
        .await?;
        return Ok(format!("Forgot the host `{pattern}`."));
    }
    match save(turn, pattern, None).await {
        Err(_) if forgot_prefix => Ok(format!("Forgot `{pattern}`.")),
        answer => answer,
    }
}

async fn save(turn: &Turn, pattern: &str, decision: Option<Decision>) -> Answer {
    let config = turn.session.config();
    let owned = pattern.to_owned();
    let path = file::user_path(&config).display().to_string();
    match (blocking(move || file::set(&config, &owned, decision)).await?, decision) {
        (_, Some(decision)) => Ok(format!("Saved in `{path}`: {decision} `{pattern}`.")),
        (true, None) => Ok(format!("Removed `{pattern}` from `{path}`.")),
        (false, None) => {
            Err(format!("there is no rule `{pattern}`. `/policy rules` lists them.").into())
        }
    }
}

async fn set_trust(turn: &Turn, args: &Args) -> Answer {
    let session = turn.session.clone();
    let trusted = args.word == "trust";
    let project = session.workspace().cwd.display().to_string();
    blocking(move || {
        let config = session.config();
        trust::set(&config.dir(), &session.workspace().cwd, trusted)?;
        let reloaded = config.reloaded().into();
        session.config.set(reloaded);
        std::io::Result::Ok(())
    })
    .await?;
    turn.audience.send(Event::SessionChanged);
    let findings = setup::reload_now(&turn.session).await;
    if !trusted {
        return Ok(format!(
            "`{project}` is not trusted: it starts nothing, and its rules can only tighten."
        ));
    }
    let cwd = &turn.session.workspace().cwd;
    let in_force = findings
        .iter()
        .filter(|finding| finding.standing == Standing::InForce && finding.file.starts_with(cwd));
    let started: Vec<_> =
        in_force.map(|finding| setup::described(&turn.session, finding)).collect();
    let mut answer = format!(
        "Trusted `{project}`: its `.env`, rules, hooks and MCP servers apply until one of their files changes."
    );
    if !started.is_empty() {
        answer += &format!(" Now in force:\n\n{}", text::list(started));
    }
    Ok(answer)
}

async fn explain(turn: &Turn, args: &Args) -> Answer {
    let line = &args["command"];
    let circumstances =
        Circumstances { beyond_undo: checkpoint::beyond_undo, ..Circumstances::default() };
    let Explanation { class, verdict, reason } =
        policy::explain(&turn.session, line, circumstances).await;
    turn.show_notices();
    let shown = text::fenced("sh", &text::ends(line, 2000));
    Ok(format!("{shown}\n\n- Class: **{class}**\n- Verdict: **{verdict}**\n- Reason: {reason}"))
}

/// Answers `/config security allow|deny|forget`. The pattern may be quoted and end in `--yes`.
pub(super) async fn edit_rule(turn: &Turn, args: &Args) -> Answer {
    let verb = args.word;
    let typed = &args["pattern"];
    let unflagged = typed.strip_suffix("--yes").or_else(|| typed.strip_prefix("--yes"));
    let pattern = unwrapped(unflagged.unwrap_or(typed).trim());
    if pattern.is_empty() {
        return Err(Failure::Usage);
    }
    let decision = Decision::try_from(verb.to_owned()).ok();
    let start = pattern.trim_end_matches(['*', ':', ' ']);
    let is_broad = for_prefix("").starts_with(start) || start == "exec" || start.len() < 5;
    if unflagged.is_none() && (decision != Some(Decision::Allow) || is_broad) {
        return Err(Failure::Refused(format!(
            "Nothing was changed: this needs confirmation, which cannot be given here. \
             To confirm, run `/config security {verb} \"{pattern}\" --yes`."
        )));
    }
    if decision.is_some()
        && let Some(why) = policy::why_idle(pattern)
    {
        let example = for_prefix(pattern);
        let advice = if policy::why_idle(&example).is_none() && !pattern.starts_with('@') {
            format!(" If it is a command, run `/config security {verb} \"{example}\" --yes`.")
        } else {
            String::new()
        };
        return Err(Failure::Refused(format!("Nothing was saved: `{pattern}` {why}{advice}")));
    }
    save(turn, pattern, decision).await
}

/// Lets all threads use another product's file, or stops that, as the `on` or `off` of `args` says.
pub(super) async fn set_consent(turn: &Turn, file: PathBuf, args: &Args) -> Result<(), String> {
    let consent =
        if args["on|off"].eq_ignore_ascii_case("on") { Consent::Given } else { Consent::Withheld };
    let dir = turn.session.config().dir();
    let shown = text::code(file.display());
    let saved = blocking(move || consent::set(&dir, &file, consent)).await;
    saved.map_err(|error| format!("nothing was changed for {shown}: {error}."))
}
