//! The checks of `chatcli doctor`, in the order in which they are shown.

use std::sync::Arc;

use super::report::{Report, Status};
use crate::cli::auth;
use crate::cli::support::{CommandResult, session_here};
use crate::commands::{REGISTRY, templates};
use crate::config::{Config, settings};
use crate::llm::{Choice, Models, Request, SilentListener};
use crate::net::http;
use crate::policy::{Rules, confinement};
use crate::session::{Process, Session};
use crate::tools::plugins;
use crate::trust::{Finding, Standing};
use crate::{knowledge, mcp, providers, setup, sys};

/// These files of the original's are for features that this program lacks.
const UNUSED_FILES: &[(&str, &str)] = &[("registries.yaml", "skill registries are not used")];

/// The call that tests the provider may take this many tokens for its reply.
const PROBE_TOKENS: u32 = 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// Do not call the model, which takes a few tokens
    #[arg(long)]
    offline: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(arguments: Arguments, process: &Arc<Process>) -> CommandResult {
    let session = session_here(process)?;
    let config = session.config();
    let program = std::env::current_exe()?;
    // The log is opened before any project is known, so a project's setting does not move it.
    let log = process.config.get(&settings::LOG_FILE);
    let mut report = Report::begin(&program, &log, config.redactor.clone(), arguments.json);

    report.section("Settings");
    show_settings(&config, &mut report);
    report.section("Credentials");
    for line in auth::status(&config) {
        report.note(&line);
    }
    let withheld = config.withheld_names();
    if !withheld.is_empty() {
        report.note(&format!("withheld from commands: {}", withheld.join(", ")));
    }
    match config.vault().check_keychain().await {
        Ok(()) => report.line(Status::Ok, "the OS keychain answers"),
        Err(why) => report.line(Status::Warn, &format!("{why}; logins go to a file of mode 0600")),
    }
    report.section("Provider");
    check_provider(&config, arguments.offline, &mut report).await;
    report.section("Sandbox");
    check_sandbox(&session, &mut report).await;
    report.section("Files");
    let findings = find_setup(&session).await;
    check_files(&session, &findings, &mut report).await;
    report.list_setup(&session, findings);
    report.finish()
}

fn show_settings(config: &Config, report: &mut Report) {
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
    let models = Arc::new(Models::default());
    let impatient = Arc::new(impatient);
    let model = match models.resolve(&impatient, &Choice::default()).await {
        Ok(model) => model,
        Err(error) => return report.check(Err(error.to_string())),
    };
    let provider = model.provider.name;
    report.note(&format!("{provider}, model {}, window of {} tokens", model.name, model.window));
    report.note(&format!("at {}, with {}", model.address(), model.origin));
    for warning in &model.warnings {
        report.line(Status::Warn, warning);
    }
    if !offline {
        let brief = Choice { max_tokens: Some(PROBE_TOKENS), ..Choice::default() };
        let reply = match models.resolve(&impatient, &brief).await {
            Ok(model) => model.call(&Request::single("", "Say OK."), &SilentListener).await,
            Err(error) => Err(error),
        };
        report.check(reply.map(|_| "the model answers".into()).map_err(|error| error.to_string()));
    }
}

/// The other approval levels work without a sandbox, so its lack is no fault.
async fn check_sandbox(session: &Arc<Session>, report: &mut Report) {
    let session = session.clone();
    match sys::blocking(move || confinement::backend(&session)).await {
        Ok(backend) => {
            report.line(Status::Ok, &format!("the sandbox uses {backend}"));
            if let Some(weakness) = backend.weakness() {
                report.line(Status::Warn, weakness);
            }
        }
        Err(cause) => report.line(Status::Warn, &cause),
    }
}

async fn find_setup(session: &Arc<Session>) -> Vec<Finding> {
    let session = session.clone();
    sys::blocking(move || {
        let mut findings = setup::survey(&session);
        findings.extend(knowledge::findings(&session));
        findings.extend(templates::findings(&session, &REGISTRY));
        findings
    })
    .await
}

/// The `findings` are listed in sections of their own, and only count here.
async fn check_files(session: &Arc<Session>, findings: &[Finding], report: &mut Report) {
    let config = session.config();
    let earlier_faults = report.faults;
    let sealing = if config.seal.is_on() { ", and conversations there are encrypted" } else { "" };
    report.note(&format!("your own files are in {}{sealing}", config.dir().display()));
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
    let is_setup_sound =
        !findings.iter().any(|found| matches!(found.standing, Standing::Broken(_)));
    if problems.is_empty() && is_setup_sound && report.faults == earlier_faults {
        report.check(Ok("no configuration file has a fault".into()));
    }
    for problem in problems {
        report.check(Err(problem));
    }
    for dir in [config.dir(), session.workspace().project.join(".chatcli")] {
        for (name, lack) in UNUSED_FILES.iter().filter(|(name, _)| dir.join(name).exists()) {
            report.line(Status::Warn, &format!("{}: {lack}", dir.join(name).display()));
        }
    }
}
