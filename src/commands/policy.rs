//! `/policy`, and the editing of rules behind `/config security`.

use super::{Answer, Args, Command, Failure, form};
use crate::policy::{self, ApprovalLevel, Decision, EXEC, Explanation, Rules, approval, file};
use crate::sys::{blocking, sandbox};
use crate::turn::{Event, Turn};
use crate::{text, trust};

pub const COMMANDS: &[Command] = &[Command {
    name: "policy",
    about: "Choose what runs without asking",
    forms: &[
        form!("", "Show the mode, the rule files and the project's trust", status),
        form!("status", "The same", status),
        form!(
            "mode [auto|interactive|sandbox]",
            "Run what would be asked about; ask; or run ordinary commands confined",
            mode
        ),
        form!("allow <prefix...>", "Allow commands that start so, for this session", allow),
        form!("rules", "List the rules in force", rules),
        form!(
            "forget [pattern...]",
            "Remove a session's prefix or a saved rule; alone, every prefix",
            forget
        ),
        form!(
            "trust",
            "Obey this project's `coder_policy.json` and `.env` until they change",
            set_trust
        ),
        form!("untrust", "Withdraw that trust", set_trust),
        form!(
            "explain <command...>",
            "Say how a command would be judged, without running it",
            explain
        ),
        form!("<auto|interactive|sandbox>", "Short for `mode`", mode),
    ],
}];

async fn load(turn: &Turn) -> Rules {
    let session = turn.session.clone();
    let rules = blocking(move || Rules::load(&session)).await;
    turn.show_notices();
    rules
}

fn describe(mode: ApprovalLevel) -> &'static str {
    match mode {
        ApprovalLevel::Interactive => "**interactive**: what no rule allows is asked about.",
        ApprovalLevel::Auto => {
            "**auto**: what would be asked about runs. `deny` rules still block, and dangerous \
             or safety-immune actions still ask."
        }
        ApprovalLevel::Sandbox => {
            "**sandbox**: ordinary commands run unasked, with no TCP and no writes outside the \
             project and the temporary directory. Dangerous commands still ask."
        }
    }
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
    Ok(format!(
        "Policy mode is {}\n\n- Rules in force: {}\n- Your file: `{}`{}\n- This project: {}, with {} `{}`",
        describe(approval::level(&turn.session)),
        rules.all.len(),
        path.display(),
        if exists { "" } else { " (none yet, so the defaults apply)" },
        if trusted { "trusted" } else { "not trusted" },
        if rules.has_project_file { "its own" } else { "no" },
        trust::POLICY_FILE,
    ))
}

async fn mode(turn: &Turn, args: &Args) -> Answer {
    let mode = match args["auto|interactive|sandbox"].to_lowercase().as_str() {
        "" => return status(turn, args).await,
        "auto" | "automode" | "on" => ApprovalLevel::Auto,
        "interactive" | "ask" | "manual" | "off" => ApprovalLevel::Interactive,
        "sandbox" => ApprovalLevel::Sandbox,
        _ => return Err(Failure::Usage),
    };
    if mode == ApprovalLevel::Sandbox
        && let Err(cause) = sandbox::check()
    {
        approval::set_level(&turn.session, ApprovalLevel::Interactive);
        return Ok(format!(
            "The sandbox cannot be enforced here: {cause}. Commands will be asked about."
        ));
    }
    approval::set_level(&turn.session, mode);
    Ok(format!("For this session, policy mode is {}", describe(mode)))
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
        "For this session, commands that start with `{prefix}` run unasked, unless they are \
         dangerous or denied. Each command of a chain must be allowed by itself."
    ))
}

pub(super) async fn rules(turn: &Turn, _: &Args) -> Answer {
    let rules = load(turn).await.all;
    if rules.is_empty() {
        return Ok("There are no rules.".into());
    }
    let rows = rules.iter().map(|rule| {
        [format!("`{}`", rule.pattern), rule.decision.to_string(), rule.source.to_string()]
    });
    Ok(text::table(["Pattern", "Action", "From"], rows))
}

async fn forget(turn: &Turn, args: &Args) -> Answer {
    let pattern = unwrapped(&args["pattern"]);
    let is_meant = |own: &str| pattern.is_empty() || own == pattern || own == for_prefix(pattern);
    let forgot_prefix = approval::forget_patterns(&turn.session, is_meant);
    if pattern.is_empty() {
        return Ok("No command prefix is allowed for this session now.".into());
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
    Ok(if trusted {
        format!(
            "Trusted `{project}`: its `coder_policy.json` and `.env` apply until either changes."
        )
    } else {
        format!("`{project}` is not trusted: its `coder_policy.json` can only tighten.")
    })
}

async fn explain(turn: &Turn, args: &Args) -> Answer {
    let line = &args["command"];
    let Explanation { class, verdict, reason } = policy::explain(&turn.session, line).await;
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
        return Ok(format!(
            "Nothing was changed: this needs confirmation, which cannot be given here. \
             To confirm, run `/config security {verb} \"{pattern}\" --yes`."
        ));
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
        return Ok(format!("Nothing was saved: `{pattern}` {why}{advice}"));
    }
    save(turn, pattern, decision).await
}
