//! Random work, other writers, crashes and take-backs, none of which may lose a content.
//!
//! Every content is one or more tokens, each of which is written only once. So a search of all
//! plain files says exactly which contents the user can still reach.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;
use regex::bytes::Regex;

use crate::support::*;

/// Checkpoints cover these, as far as they are files.
const COVERED: [&str; 8] = ["a", "b c", "d", "d/e", "d/f/g", "lib", "lib/h", "nested/i"];
const UNCOVERED: [&str; 6] =
    ["../away/j", "../away/k", "../away/box", "build/l", "m.log", "lib/.env"];
const ACTIONS: usize = 18;

type Tokens = BTreeSet<String>;

/// Whether the disk is filled up at times. Only a small disk of the test's own can be.
#[derive(Clone, Copy, PartialEq)]
pub enum Disk {
    Roomy,
    Small,
}

/// A turn that is in the conversation.
struct PlayedTurn {
    prompt: String,
    /// The user's covered contents that were in no file any more when it ended.
    destroyed: Tokens,
    /// The contents that it brought into covered files, as from git. Undoing it takes them away.
    brought: Tokens,
}

struct Game {
    world: World,
    session: Session,
    random: Rng,
    disk: Disk,
    pattern: Regex,
    token_count: usize,
    turns: Vec<PlayedTurn>,
    /// All that was done and answered, for the message of a failure.
    log: Vec<String>,
}

#[test]
fn no_take_back_loses_a_content() {
    seeds(4).for_each(|seed| play(seed, Disk::Roomy));
}

/// `CHATCLI_UNDO_SEEDS` is a range such as `100..500`, for a long run.
pub fn seeds(usual_count: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("CHATCLI_UNDO_SEEDS") else { return 0..usual_count };
    let (start, end) = range.split_once("..").unwrap();
    start.parse().unwrap()..end.parse().unwrap()
}

pub fn play(seed: u64, disk: Disk) {
    let world = World::new();
    let mut game = Game {
        session: world.session(),
        world,
        random: Rng::with_seed(seed),
        disk,
        pattern: Regex::new(r"<(user|uncovered|agent) \d+>").unwrap(),
        token_count: 0,
        turns: Vec::new(),
        log: vec![format!("seed {seed}")],
    };
    game.set_up();
    for number in 0..ACTIONS {
        match game.random.u8(..20) {
            0..9 => game.turn(number),
            9..11 => game.user_writes(),
            _ => game.take_back(),
        }
    }
}

impl Game {
    fn set_up(&mut self) {
        self.world.write(".gitignore", "build/\n*.log\n.env\n");
        self.world.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        for file in ["a", "b c", "d/e", "lib/h"] {
            self.write(file, "user");
        }
        self.world.sh("git init -q --template=; git add -A; git commit -qm First");
        self.write("a", "uncovered");
        self.write("stashed", "uncovered");
        self.world.sh("git stash -qu; git init -q --template= nested");
        self.write("nested/i", "user");
        for file in ["../away/j", "../away/k", "../away/box/n", "build/l", "m.log", "lib/.env"] {
            self.write(file, "uncovered");
        }
    }

    /// All tokens have the same length, so no size tells them apart.
    fn token(&mut self, author: &str) -> String {
        self.token_count += 1;
        format!("{:16}", format!("<{author} {}>", self.token_count))
    }

    fn write(&mut self, file: &str, author: &str) {
        let token = self.token(author);
        self.world.write(file, token + "\n");
    }

    fn pick(&mut self, names: &[&'static str]) -> &'static str {
        names[self.random.usize(..names.len())]
    }

    fn user_writes(&mut self) {
        let file = self.pick(&COVERED);
        let token = self.token("user");
        let outcome = fs::write(self.world.path(file), token.clone() + "\n");
        self.log.push(format!("the user writes {token} to {file}: {outcome:?}"));
    }

    fn command(&mut self) -> String {
        let file = self.pick(&COVERED);
        let other = self.pick(&COVERED);
        let uncovered = self.pick(&UNCOVERED);
        let token = self.token("agent");
        let theirs = self.token("agent");
        match self.random.u8(..20) {
            0 => format!("echo '{token}' > '{file}'"),
            1 => format!("echo '{token}' >> '{file}'"),
            2 => format!("rm -r '{file}'"),
            3 | 4 => format!("mv '{file}' '{other}'"),
            5 | 6 => format!("mv '{uncovered}' '{file}'"),
            7 => format!("mv '{file}' '{uncovered}'"),
            8 => format!("cat '{uncovered}' > pack{} && rm '{uncovered}'", self.token_count),
            9 => format!("cat '{uncovered}' >> '{file}' && rm '{uncovered}'"),
            10 => format!("cat '{file}'/* > pack{} && rm -r '{file}'", self.token_count),
            11 => format!("rm -r '{file}'; mkdir -p '{file}'; echo '{token}' > '{file}/e'"),
            12 => format!("rm -r '{file}'; ln -s '{other}' '{file}'"),
            13 => format!("ln -f '{file}' '{other}'"),
            14 => format!("mv '{file}' swap; mv '{other}' '{file}'; mv swap '{other}'"),
            15 => "git stash pop".to_owned(),
            16 => self.pick(&["git stash -u", "git reset --hard", "git clean -fd"]).to_owned(),
            17 => self
                .pick(&["git checkout -- .", "git commit -qam More", "git gc -q --prune=now"])
                .into(),
            18 => format!("cp -p '{uncovered}' '{file}' && rm '{uncovered}'"),
            // To a checkpoint, another program that writes during the command looks just like this.
            _ => format!("(echo '{theirs}' > '{other}') & echo '{token}' > '{file}'; wait"),
        }
    }

    fn call(&mut self) -> Reply {
        let file = self.pick(&COVERED);
        let (tool, arguments) = match self.random.u8(..10) {
            0 => (
                "write_file",
                json!({"file": file, "content": self.token("agent"), "append": true}),
            ),
            1 => ("delete_file", json!({"file": file})),
            2 => ("move_file", json!({"file": file, "dest": self.pick(&COVERED)})),
            _ => ("run_command", json!({"cmd": self.command()})),
        };
        self.log.push(format!("  {tool} {arguments}"));
        call(tool, arguments)
    }

    fn turn(&mut self, number: usize) {
        let prompt = format!("Turn {number}.");
        self.log.push(prompt.clone());
        let before = self.covered_tokens();
        for _ in 0..self.random.usize(1..4) {
            let call = self.call();
            self.world.model.script([call]);
        }
        let filler = self.maybe_fill_disk();
        if self.random.u8(..8) == 0 {
            self.crash_in_a_command(&prompt);
        } else {
            self.world.model.script([say("Done.")]);
            let answer = self.session.ask(&prompt);
            self.log.push(answer);
        }
        drop(filler);
        let mut destroyed = &before - &self.tokens(&self.world.root);
        destroyed.retain(|token| token.starts_with("<user"));
        let brought = &self.covered_tokens() - &before;
        self.turns.push(PlayedTurn { prompt, destroyed, brought });
    }

    fn crash_in_a_command(&mut self, prompt: &str) {
        let command = format!("{}; mkdir ~/reached; sleep 600", self.command());
        self.log.push(format!("  a crash after {command}"));
        self.world.model.script([call("run_command", json!({"cmd": command}))]);
        let _running = self.session.begin(prompt);
        eventually("the command has run", || self.world.exists("~/reached"));
        self.restart();
        fs::remove_dir(self.world.path("~/reached")).unwrap();
    }

    fn restart(&mut self) {
        self.session.process().kill();
        let agent = self.world.agent();
        let load =
            json!({"sessionId": self.session.id, "cwd": self.world.project, "mcpServers": []});
        self.session = match agent.request("session/load", load) {
            Ok(_) => Session { client: agent, ..self.session.clone() },
            // On a full disk the session may never have been saved.
            Err(_) => agent.session(),
        };
    }

    /// Leaves the disk little or no space until the result is dropped.
    fn maybe_fill_disk(&mut self) -> Option<tempfile::NamedTempFile> {
        if self.disk == Disk::Roomy || self.random.bool() {
            return None;
        }
        let pages = self.random.u64(..8);
        self.log.push(format!("  {pages} pages are free"));
        Some(fill_disk(pages * 4096))
    }

    /// The prompts that `/rewind` lists, the latest first.
    fn listed_prompts(&self) -> Vec<String> {
        let listing = self.session.ask("/rewind");
        let cells = listing.split('|').map(str::trim);
        cells.filter(|cell| cell.starts_with("Turn ")).map(String::from).collect()
    }

    fn take_back(&mut self) {
        let command = self.pick(&["/undo", "/undo", "/rewind 2", "/rewind 3", "/redo", "/redo"]);
        let command = format!("{command}{}", self.pick(&["", " keep"]));
        let prompts = self.listed_prompts();
        let everywhere = self.tokens(&self.world.root);
        let in_place = self.uncovered_tokens_in_place();
        let files = super::tree(&self.world.project);
        let filler = self.maybe_fill_disk();
        let answer = if self.random.u8(..10) == 0 {
            let _running = self.session.begin(&command);
            // This waits for nothing. It picks the moment of the crash.
            std::thread::sleep(Duration::from_micros(self.random.u64(..30_000)));
            self.restart();
            "a crash".to_owned()
        } else {
            self.session.ask(&command)
        };
        drop(filler);
        self.log.push(format!("{command}\n{answer}"));

        let reachable = self.tokens(&self.world.root);
        self.expect_none("are in no file any more", &everywhere - &reachable);
        if answer.to_lowercase().contains("nothing was touched") || answer.contains("as they were")
        {
            assert!(super::tree(&self.world.project) == files, "{}", self.log.join("\n"));
        }
        if command.starts_with("/redo") {
            return;
        }
        // Where the user has a file left alone, what belonged in it can only be handed out.
        let may_have_left_files = answer.contains("have changed since") || answer == "a crash";
        if !(command.ends_with("keep") && may_have_left_files) {
            let lost = &in_place - &self.uncovered_tokens_in_place();
            self.expect_none("have only a kept copy left", lost);
        }
        let admits_a_gap = answer.contains("no checkpoint") || answer.contains("could not be");
        if self.disk == Disk::Small && (admits_a_gap || answer.contains("never recorded")) {
            return;
        }
        let remaining = self.listed_prompts();
        let is_undone = |turn: &&PlayedTurn| {
            prompts.contains(&turn.prompt) && !remaining.contains(&turn.prompt)
        };
        let undone = self.turns.iter().filter(is_undone).filter(|_| answer.contains("Undid"));
        let mut owed = Tokens::new();
        for turn in undone.rev() {
            owed = &(&owed - &turn.brought) | &turn.destroyed;
        }
        self.expect_none("were destroyed by a turn and did not come back", &owed - &reachable);
    }

    #[track_caller]
    fn expect_none(&self, fault: &str, tokens: Tokens) {
        assert!(tokens.is_empty(), "{tokens:?} {fault}:\n{}", self.log.join("\n"));
    }

    /// The tokens in the plain files below a folder. The store and the saved threads do not count.
    fn tokens(&self, folder: &Path) -> Tokens {
        let own = self.world.path("~/.chatcli");
        let mut files = self.world.files(folder);
        files.retain(|file| !file.starts_with(&own) || file.starts_with(own.join("kept")));
        self.tokens_in(files)
    }

    fn tokens_in(&self, files: Vec<PathBuf>) -> Tokens {
        let mut tokens = Tokens::new();
        for file in files.iter().filter(|file| !file.is_symlink()) {
            let bytes = fs::read(file).unwrap_or_default();
            let found = self.pattern.find_iter(&bytes);
            tokens
                .extend(found.map(|token| String::from_utf8_lossy(token.as_bytes()).into_owned()));
        }
        tokens
    }

    fn covered_tokens(&self) -> Tokens {
        let is_uncovered =
            |part: &std::ffi::OsStr| part == "build" || part == "m.log" || part == ".env";
        let mut files = self.world.files(&self.world.project);
        files.retain(|file| {
            !file.strip_prefix(&self.world.project).unwrap().iter().any(is_uncovered)
        });
        self.tokens_in(files)
    }

    /// The contents from uncovered places that are among the user's own files, or in the stash.
    fn uncovered_tokens_in_place(&self) -> Tokens {
        let mut tokens =
            &self.tokens(&self.world.project) | &self.tokens(&self.world.root.join("away"));
        let history = self.world.sh("git log --all -p -m --text $(git stash list --format=%H)");
        let found = self.pattern.find_iter(history.as_bytes());
        tokens.extend(found.map(|token| String::from_utf8_lossy(token.as_bytes()).into_owned()));
        tokens.retain(|token| token.starts_with("<uncovered"));
        tokens
    }
}

/// Fills the disk of the temporary folder, but for `spare` bytes, until the result is dropped.
pub fn fill_disk(spare: u64) -> tempfile::NamedTempFile {
    let disk = rustix::fs::statvfs(std::env::temp_dir()).unwrap();
    let free = disk.f_bavail * disk.f_frsize;
    assert!(free < 64 << 20, "only a small disk of the test's own may be filled");
    let filler = tempfile::NamedTempFile::new().unwrap();
    // The agent may take some of the space meanwhile, and then the disk is full all the same.
    let _ = fs::write(filler.path(), vec![0; free.saturating_sub(spare) as usize]);
    filler
}
