//! The servers of the files that other tools keep: a project's, and Cursor's in the user's home.

use super::file::{self, FileEntry};
use super::spec::ServerSpec;
use crate::policy::{self, SetupFile};
use crate::session::Session;
use crate::text;
use crate::trust::{self, Finding, Standing};

pub struct ProjectServers {
    /// The servers that may start.
    pub specs: Vec<ServerSpec>,
    pub findings: Vec<Finding>,
}

impl ProjectServers {
    pub const KIND: &str = "MCP servers";

    /// Of two servers with one name, the first counts. This starts nothing, and it blocks.
    pub fn read(session: &Session, claude_files: &[SetupFile]) -> Self {
        let mut files = SetupFile::of_project(session, &trust::MCP_FILES);
        files.extend(SetupFile::of_user(policy::users_cursor_file(session)));
        let mut all = Self { specs: Vec::new(), findings: Vec::new() };
        for file in files {
            let standing = file.standing(session, "/mcp cursor on");
            let json = file.json.as_ref().map_err(String::clone);
            match json
                .and_then(|json| file::parse(json.text()).map_err(|problem| problem.to_string()))
            {
                Ok(entries) => {
                    for entry in entries {
                        let is_off = is_switched_off(&entry.name, claude_files);
                        let off = Standing::Unused("`disabledMcpjsonServers` names it".to_owned());
                        all.add(
                            session,
                            &file,
                            &entry,
                            if is_off { off } else { standing.clone() },
                        );
                    }
                }
                Err(_) if matches!(standing, Standing::Unused(_)) => {}
                Err(fault) => all.findings.push(file.fault(Self::KIND, fault)),
            }
        }
        all
    }

    fn add(
        &mut self,
        session: &Session,
        file: &SetupFile,
        entry: &FileEntry,
        mut standing: Standing,
    ) {
        let config = session.config();
        let folder = file.project.as_ref().unwrap_or(&session.workspace().cwd).clone();
        let mut reader = entry.reader(&config, Some(&folder));
        if file.path.ends_with(trust::MCP_FILES[0]) {
            reader = reader.counting_milliseconds();
        }
        match reader.spec(&entry.name) {
            _ if matches!(standing, Standing::Unused(_)) => {}
            Err(fault) => standing = Standing::Broken(entry.located(&fault)),
            Ok(spec) if self.specs.iter().any(|earlier| earlier.name == spec.name) => {
                standing = Standing::Unused("an earlier file has a server of that name".to_owned());
            }
            Ok(spec) if standing == Standing::InForce => self.specs.push(spec),
            Ok(_) => {}
        }
        let [name, target] =
            [&entry.name, &entry.target()].map(|words| text::code(text::one_line(words, 80)));
        let what = session.redact(&format!("The MCP server {name} ({target})"));
        self.findings.push(file.finding(Self::KIND, what, standing));
    }
}

fn is_switched_off(name: &str, claude_files: &[SetupFile]) -> bool {
    claude_files.iter().filter_map(|file| file.json.as_ref().ok()).any(|json| {
        let list = json.member("disabledMcpjsonServers").ok().flatten();
        let names = list.and_then(|list| json.read::<Vec<String>>(list).ok());
        names.is_some_and(|names| names.iter().any(|listed| listed == name))
    })
}
