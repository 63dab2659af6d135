//! What `chatcli doctor` has found, with secrets masked. As text it is printed line by line, since
//! a check may be slow, and as JSON at the end.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use crate::auth::Redactor;
use crate::cli::support::{CommandResult, print_line, printable};
use crate::session::Session;
use crate::setup;
use crate::trust::{Finding, Standing};

/// The text only counts the files of one kind that are in force if there are more than this many.
const MOST_LISTED: usize = 12;

#[derive(Serialize)]
pub struct Report {
    #[serde(skip)]
    redactor: Redactor,
    #[serde(skip)]
    is_json: bool,
    /// The lines that follow belong to this section.
    #[serde(skip)]
    section: &'static str,
    version: &'static str,
    program: String,
    log: String,
    pub faults: usize,
    checks: Vec<Check>,
    setup: Vec<SetupEntry>,
    editors: Editors,
}

#[derive(Serialize)]
struct Check {
    section: &'static str,
    status: Status,
    text: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Info,
    Ok,
    Warn,
    Fail,
}

#[derive(Serialize)]
struct SetupEntry {
    kind: &'static str,
    file: String,
    what: String,
    standing: &'static str,
    reason: Option<String>,
}

/// What goes into each editor's settings.
#[derive(Serialize)]
struct Editors {
    zed: Value,
    jetbrains: Value,
}

impl Report {
    pub fn begin(program: &Path, log: &Path, redactor: Redactor, is_json: bool) -> Self {
        let program = program.display().to_string();
        let servers = |entry: Value| json!({"agent_servers": {"ChatCLI": entry}});
        let editors = Editors {
            zed: servers(json!({"type": "custom", "command": program, "args": ["acp"]})),
            jetbrains: servers(json!({"command": program, "args": ["acp"]})),
        };
        let report = Self {
            redactor,
            is_json,
            section: "",
            version: env!("CARGO_PKG_VERSION"),
            program,
            log: log.display().to_string(),
            faults: 0,
            checks: Vec::new(),
            setup: Vec::new(),
            editors,
        };
        report.print(&format!("chatcli {} at {}", report.version, report.program));
        report.print(&format!("The log is {}; LOG_LEVEL=debug adds each call to it.", report.log));
        report
    }

    pub fn section(&mut self, name: &'static str) {
        self.section = name;
        self.print(&format!("\n{name}"));
    }

    pub fn line(&mut self, status: Status, text: &str) {
        self.print_marked(status, text);
        self.faults += usize::from(status == Status::Fail);
        self.checks.push(Check { section: self.section, status, text: self.masked(text) });
    }

    pub fn note(&mut self, text: &str) {
        self.line(Status::Info, text);
    }

    pub fn check(&mut self, outcome: Result<String, String>) {
        match outcome {
            Ok(text) => self.line(Status::Ok, &text),
            Err(text) => self.line(Status::Fail, &text),
        }
    }

    /// Adds a section for each kind of finding. What is not in force is also a line of the checks.
    pub fn list_setup(&mut self, session: &Session, mut findings: Vec<Finding>) {
        findings.sort_by_key(|finding| finding.kind);
        for of_one_kind in findings.chunk_by(|one, other| one.kind == other.kind) {
            self.section(of_one_kind[0].kind);
            let is_in_force = |finding: &&Finding| finding.standing == Standing::InForce;
            let in_force = of_one_kind.iter().filter(is_in_force).count();
            if in_force > MOST_LISTED {
                let count = format!("{in_force} are in force; `chatcli doctor --json` lists them");
                self.print_marked(Status::Ok, &count);
            }
            for finding in of_one_kind {
                let text = format!("{}: {}", setup::described(session, finding), finding.standing);
                match finding.standing {
                    Standing::InForce if in_force > MOST_LISTED => {}
                    Standing::InForce => self.print_marked(Status::Ok, &text),
                    Standing::WaitsForTrust => {
                        self.line(Status::Warn, &format!("{text}; see `chatcli policy trust`"));
                    }
                    Standing::Unused(_) => self.line(Status::Warn, &text),
                    Standing::Broken(_) => self.line(Status::Fail, &text),
                }
                self.setup.push(self.entry(finding));
            }
        }
    }

    pub fn finish(self) -> CommandResult {
        self.print(&format!("\nZed, in settings.json\n{:#}", self.editors.zed));
        self.print(&format!("\nJetBrains, in ~/.jetbrains/acp.json\n{:#}", self.editors.jetbrains));
        if self.is_json {
            print_line!("{}", serde_json::to_string(&self)?);
        }
        let mark = if self.is_json { "fail" } else { "FAIL" };
        match self.faults {
            0 => Ok(()),
            faults => Err(format!("{faults} of the checks failed; see those marked {mark}").into()),
        }
    }

    fn entry(&self, finding: &Finding) -> SetupEntry {
        let (standing, reason) = match &finding.standing {
            Standing::InForce => ("in_force", None),
            Standing::WaitsForTrust => ("waits_for_trust", None),
            Standing::Unused(reason) => ("unused", Some(self.masked(reason))),
            Standing::Broken(fault) => ("broken", Some(self.masked(fault))),
        };
        let file = finding.file.display().to_string();
        SetupEntry { kind: finding.kind, file, what: self.masked(&finding.what), standing, reason }
    }

    fn masked(&self, text: &str) -> String {
        self.redactor.redact(text).into_owned()
    }

    fn print_marked(&self, status: Status, text: &str) {
        let mark = match status {
            Status::Info => "",
            Status::Ok => "ok",
            Status::Warn => "warn",
            Status::Fail => "FAIL",
        };
        self.print(&format!("  {mark:<5} {}", self.masked(text)));
    }

    /// A clone's files are quoted here, so they must not be able to steer the terminal.
    fn print(&self, text: &str) {
        if !self.is_json {
            print_line!("{}", printable(text));
        }
    }
}
