//! Learns what the user's profile exports, since an editor that was started from the desktop has a
//! bare environment. The shell is asked once a process, when a child is first needed.

use std::collections::BTreeMap;
use std::env::{join_paths, split_paths};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::Duration;

use memchr::memmem;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdout, Command};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::secrets;
use crate::auth::Redactor;
use crate::sys::{self, process::Group};
use crate::text;

/// Children wait for the answer until this long after the shell was asked.
const PATIENCE: Duration = Duration::from_secs(5);
/// One attempt may go on for this long, for the sake of later children.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(15);
/// What the profile left in the background may hold the pipe, so reading ends soon after the shell.
const LINGER: Duration = Duration::from_millis(500);
const MAX_OUTPUT: usize = 16 << 20;

const PLAIN_SHELL: &str = "/bin/sh";
/// Every shell reads this line alike. The marks set the variables apart from what a profile prints.
const QUESTION: &str = "/bin/sh -c 'echo chatcli-begin; /usr/bin/env -0; echo chatcli-end'";
const BEGIN: &[u8] = b"chatcli-begin\n";
const END: &[u8] = b"\0chatcli-end\n";

/// These describe the shell that was asked, and would be untrue of any other.
const OF_THAT_SHELL: [&str; 6] = ["PWD", "OLDPWD", "SHLVL", "_", "PS1", "PROMPT_COMMAND"];
/// A desktop puts these on everyone's `PATH`, so they are no sign of a project's set-up.
const SYSTEM_FOLDERS: [&str; 5] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/sbin", "/snap/bin"];
/// A desktop often puts these of the home directory there too, but so may an editor.
const HOME_FOLDERS: [&str; 3] = [".local/bin", "bin", ".cargo/bin"];

type Variables = BTreeMap<String, String>;

/// When the wait for the answer ends, and a token that fires when the asking is over.
static ASKING: OnceLock<(Instant, CancellationToken)> = OnceLock::new();
static ANSWER: OnceLock<Answer> = OnceLock::new();

#[derive(Default)]
struct Answer {
    /// The variables that only the profile sets, and the merged `PATH`.
    additions: Variables,
    /// Why the user's own shell gave no answer, in words for the user.
    problem: Option<String>,
}

/// What the shell is started with.
pub(super) struct Question {
    pub environment: Variables,
    pub home: PathBuf,
    /// It learns the profile's secrets before any child can be given them.
    pub redactor: Redactor,
}

/// Starts to ask, unless that has been done.
pub(super) fn ask(question: impl FnOnce() -> Question) {
    ASKING.get_or_init(|| {
        let question = question();
        let is_over = CancellationToken::new();
        let fire_at_the_end = is_over.clone().drop_guard();
        sys::spawn(async move {
            let answer = question.answer().await;
            ANSWER.get_or_init(|| answer);
            drop(fire_at_the_end);
        });
        (Instant::now() + PATIENCE, is_over)
    });
}

/// Waits for the answer if the shell was asked, but only for a while.
pub(super) async fn wait() {
    if let Some((deadline, is_over)) = ASKING.get() {
        _ = timeout_at(*deadline, is_over.cancelled()).await;
    }
}

/// What the profile adds to the inherited environment. It is nothing until the shell has answered.
pub(super) fn additions<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    let additions = ANSWER.get().into_iter().flat_map(|answer| &answer.additions);
    additions.map(|(name, value)| (name.as_str(), value.as_str()))
}

/// Says why a child that has waited for the answer must do without it.
pub(super) fn problem() -> Option<String> {
    ASKING.get()?;
    match ANSWER.get() {
        Some(answer) => answer.problem.clone(),
        None => Some(format!(
            "Your shell's profile has not finished in {}, so for now commands run without its PATH \
             and variables.",
            text::spoken(PATIENCE)
        )),
    }
}

impl Question {
    async fn answer(self) -> Answer {
        let shell = self.environment.get("SHELL").filter(|shell| !shell.is_empty());
        let shell = shell.map_or(PLAIN_SHELL, String::as_str);
        // Version managers mostly set themselves up in the file that only an interactive shell reads.
        let mut exported = self.attempt(shell, &["-l", "-i", "-c", QUESTION]).await;
        if exported.is_none() {
            // That file may start tmux, and the C shells take `-l` only on its own.
            exported = self.attempt(shell, &["-l"]).await;
        }
        let problem = exported.is_none().then(|| {
            format!(
                "Your login shell, {}, did not tell its environment, so commands may lack its PATH \
                 and variables. Check that it starts, and that its profile ends, without a terminal.",
                text::one_line(shell, 200)
            )
        });
        if exported.is_none() && shell != PLAIN_SHELL {
            exported = self.attempt(PLAIN_SHELL, &["-l"]).await;
        }
        let exported = exported.unwrap_or_default();
        secrets::remember(&self.redactor, exported.iter());
        Answer { additions: self.additions(exported), problem }
    }

    async fn attempt(&self, shell: &str, arguments: &[&str]) -> Option<Variables> {
        let home = self.home.clone();
        let dir = sys::blocking(move || if home.is_dir() { home } else { "/".into() }).await;
        let mut command = Command::new(shell);
        command.args(arguments).env_clear().envs(&self.environment).current_dir(dir);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut group = Group::spawn(command).await.ok()?;
        // A profile may `exec` another shell, which gets no `-c` and so reads the question here.
        // The write fails if the shell has ended already, and its output then tells the outcome.
        _ = group.child.stdin.take()?.write_all(format!("{QUESTION}\n").as_bytes()).await;
        let output = group.child.stdout.take()?;
        let has_ended = async {
            _ = group.child.wait().await;
            sleep(LINGER).await;
        };
        tokio::select! {
            biased;
            exported = timeout(ATTEMPT_TIMEOUT, read_variables(output)) => exported.ok()?,
            () = has_ended => None,
        }
    }

    /// What was inherited stays as it is, since the editor may have set it up for the project.
    fn additions(&self, mut exported: Variables) -> Variables {
        let login_path = exported.remove("PATH");
        exported.retain(|name, _| {
            !self.environment.contains_key(name) && !OF_THAT_SHELL.contains(&name.as_str())
        });
        if let Some(login) = login_path
            && let Some(inherited) = self.environment.get("PATH")
            && let Some(merged) = merge_paths(inherited, &login, &self.home)
        {
            exported.insert("PATH".to_owned(), merged);
        }
        exported
    }
}

async fn read_variables(mut output: ChildStdout) -> Option<Variables> {
    let mut printed = Vec::new();
    while printed.len() < MAX_OUTPUT {
        let searched = printed.len().saturating_sub(END.len());
        if output.read_buf(&mut printed).await.ok()? == 0 {
            break;
        }
        if let Some(end) = memmem::find(&printed[searched..], END) {
            return parse(&printed[..searched + end]);
        }
    }
    None
}

fn parse(printed: &[u8]) -> Option<Variables> {
    let start = memmem::rfind(printed, BEGIN)? + BEGIN.len();
    let entries = printed[start..].split(|byte| *byte == 0);
    let pairs = entries.filter_map(|entry| str::from_utf8(entry).ok()?.split_once('='));
    Some(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

/// Gives first what the editor put before the system's folders, such as a project's virtual
/// environment, then the login shell's folders in its order, and then the rest of the editor's.
fn merge_paths(inherited: &str, login: &str, home: &Path) -> Option<String> {
    let inherited: Vec<PathBuf> = split_paths(inherited).collect();
    // A relative folder would find a project's own file under the name of a program.
    let login: Vec<PathBuf> = split_paths(login).filter(|folder| folder.is_absolute()).collect();
    let is_from_desktop = |folder: &PathBuf| {
        let is_usual_in_home = HOME_FOLDERS.iter().any(|usual| home.join(usual) == *folder);
        SYSTEM_FOLDERS.iter().any(|usual| folder == Path::new(usual))
            || (is_usual_in_home && login.contains(folder))
    };
    let is_base = |folder: &PathBuf| folder == Path::new("/usr/bin") || folder == Path::new("/bin");
    let base_start = inherited.iter().position(is_base).unwrap_or(inherited.len());
    let last_set_up = inherited[..base_start].iter().rposition(|folder| !is_from_desktop(folder));
    let (set_up, rest) = inherited.split_at(last_set_up.map_or(0, |last| last + 1));

    let mut merged = Vec::new();
    for folder in set_up.iter().chain(&login).chain(rest) {
        if !merged.contains(&folder) {
            merged.push(folder);
        }
    }
    join_paths(merged).ok()?.into_string().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_editors_set_up_leads_and_a_bare_path_gives_way() {
        let login = "/shims:.:/h/.local/bin:/usr/bin";
        for (inherited, merged) in [
            ("/usr/bin:/bin", "/shims:/h/.local/bin:/usr/bin:/bin"),
            ("/h/.local/bin:/usr/bin:/games", "/shims:/h/.local/bin:/usr/bin:/games"),
            ("/h/bin:/usr/bin", "/h/bin:/shims:/h/.local/bin:/usr/bin"),
            ("/venv:/usr/bin", "/venv:/shims:/h/.local/bin:/usr/bin"),
            ("/h/.local/bin:/venv:/bin", "/h/.local/bin:/venv:/shims:/usr/bin:/bin"),
        ] {
            assert_eq!(merge_paths(inherited, login, Path::new("/h")).as_deref(), Some(merged));
        }
    }

    #[test]
    fn a_greeting_is_passed_over_and_values_keep_their_line_ends() {
        let variables =
            parse(b"Hi=there\nchatcli-begin\nA=1\n2=3\0BAD=\xff\0B=").unwrap_or_default();
        let pairs: Vec<_> = variables.iter().map(|(name, value)| (&**name, &**value)).collect();
        assert_eq!(pairs, [("A", "1\n2=3"), ("B", "")]);
    }
}
