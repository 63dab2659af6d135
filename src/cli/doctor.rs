//! `chatcli doctor` shows what the set-up resolves to, and what is wrong with it.

use std::sync::Arc;

use serde_json::json;

use super::auth;
use super::support::{CommandResult, print_line, session_here};
use crate::auth::Redactor;
use crate::commands::{REGISTRY, templates};
use crate::config::{Config, settings};
use crate::llm::{Choice, Models, Request, SilentListener};
use crate::net::http;
use crate::policy::{Rules, confinement};
use crate::session::{Process, Session};
use crate::tools::plugins;
use crate::{knowledge, mcp, providers, sys};

/// These files of the original's are for features that this program lacks.
const UNUSED_FILES: &[(&str, &str)] = &[
    ("hooks.json", "hooks are not run"),
    ("agents", "personas are not used"),
    ("registries.yaml", "skill registries are not used"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Do not call the model, which takes a few tokens
    #[arg(long)]
    offline: bool,
}

/// Prints the findings with secrets masked, and counts those that are faults.
struct Report {
    redactor: Redactor,
    faults: usize,
}

impl Report {
    fn line(&self, mark: &str, line: &str) {
        print_line!("  {mark:<5} {}", self.redactor.redact(line));
    }

    fn note(&self, line: &str) {
        self.line("", line);
    }

    fn check(&mut self, outcome: Result<String, String>) {
        self.faults += usize::from(outcome.is_err());
        match outcome {
            Ok(line) => self.line("ok", &line),
            Err(line) => self.line("FAIL", &line),
        }
    }
}

pub async fn run(arguments: Arguments, process: &Arc<Process>) -> CommandResult {
    let session = session_here(process)?;
    let mut report = Report { redactor: session.config().redactor.clone(), faults: 0 };
    let config = session.config();
    let program = std::env::current_exe()?;
    print_line!("chatcli {} at {}", env!("CARGO_PKG_VERSION"), program.display());

    print_line!("\nSettings");
    show_settings(&config, &report);
    print_line!("\nCredentials");
    for line in auth::status(&config) {
        report.note(&line);
    }
    match config.vault().check_keychain().await {
        Ok(()) => report.line("ok", "the OS keychain answers"),
        Err(why) => report.line("warn", &format!("{why}; logins go to a file of mode 0600")),
    }
    print_line!("\nProvider");
    check_provider(&config, arguments.offline, &mut report).await;
    print_line!("\nSandbox");
    check_sandbox(&session, &report).await;
    print_line!("\nFiles");
    check_files(&session, &mut report).await;

    let command = program.to_string_lossy();
    let zed = json!({"type": "custom", "command": command, "args": ["acp"]});
    let jetbrains = json!({"command": command, "args": ["acp"]});
    for (editor, entry) in
        [("Zed, in settings.json", zed), ("JetBrains, in ~/.jetbrains/acp.json", jetbrains)]
    {
        print_line!("\n{editor}\n{:#}", json!({"agent_servers": {"ChatCLI": entry}}));
    }
    match report.faults {
        0 => Ok(()),
        faults => Err(format!("{faults} of the checks failed; see the lines marked FAIL").into()),
    }
}

fn show_settings(config: &Config, report: &Report) {
    let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
    let proxies = proxies.into_iter().flat_map(|name| [name.to_owned(), name.to_lowercase()]);
    let names = settings::ALL.iter().map(|setting| setting.name.to_owned());
    for name in names.chain(providers::variables()).chain(proxies) {
        if let (Some(value), Some(source)) = (config.shown(&name), config.source(&name)) {
            report.note(&format!("{name} = {value}  (from {source})"));
        }
    }
    report.note("Every other setting has its default.");
}

/// Only a real call proves the key, the address and the model's name together.
async fn check_provider(config: &Config, offline: bool, report: &mut Report) {
    let impatient =
        config.with(settings::MAX_RETRIES.name, "0").with(settings::STREAM_IDLE.name, "30");
    let choice = Choice { max_tokens: Some(16), ..Choice::default() };
    let model = match Arc::new(Models::default()).resolve(&Arc::new(impatient), &choice).await {
        Ok(model) => model,
        Err(error) => return report.check(Err(error.to_string())),
    };
    let provider = model.provider.name;
    report.note(&format!("{provider}, model {}, window of {} tokens", model.name, model.window));
    report.note(&format!("at {}, with {}", model.address(), model.origin));
    for warning in &model.warnings {
        report.line("warn", warning);
    }
    if !offline {
        let reply = model.call(&Request::single("", "Say OK."), &SilentListener).await;
        report.check(reply.map(|_| "the model answers".into()).map_err(|error| error.to_string()));
    }
}

/// The other approval levels work without a sandbox, so its lack is no fault.
async fn check_sandbox(session: &Arc<Session>, report: &Report) {
    let session = session.clone();
    match sys::blocking(move || confinement::backend(&session)).await {
        Ok(backend) => {
            report.line("ok", &format!("the sandbox uses {backend}"));
            if let Some(weakness) = backend.weakness() {
                report.line("warn", weakness);
            }
        }
        Err(cause) => report.line("warn", &cause),
    }
}

async fn check_files(session: &Arc<Session>, report: &mut Report) {
    let config = session.config();
    let earlier_faults = report.faults;
    for file in &config.files {
        report.note(&format!("read {}", file.display()));
    }
    if let Some(path) = config.get(&settings::CA_BUNDLE) {
        let read = http::read_bundle(&path).map_err(String::from);
        report
            .check(read.map(|all| format!("{} holds {} certificates", path.display(), all.len())));
    }
    let copy = session.clone();
    let module_problems = sys::blocking(move || {
        // This tells the session what is wrong with the policy files, or ignored in them.
        Rules::load(&copy);
        [copy.take_notices(), mcp::problems(&copy.config()), knowledge::problems(&copy)].concat()
    });
    let plugins = plugins::found(&session.process, true).await;
    let plugins = plugins.iter().filter_map(|found| {
        Some(format!("{} is not run: {}", found.path.display(), found.plugin.as_ref().err()?))
    });
    let mut problems = [config.problems.clone(), config.logins().problems.clone()].concat();
    problems.extend(module_problems.await.into_iter().chain(plugins));
    problems.extend(templates::problems(session, &REGISTRY).await);
    if problems.is_empty() && report.faults == earlier_faults {
        report.check(Ok("no configuration file has a fault".into()));
    }
    for problem in problems {
        report.check(Err(problem));
    }
    for dir in [config.dir(), session.workspace().project.join(".chatcli")] {
        for (name, lack) in UNUSED_FILES.iter().filter(|(name, _)| dir.join(name).exists()) {
            report.line("warn", &format!("{}: {lack}", dir.join(name).display()));
        }
    }
}
