//! What names give away: tasks and scripts that publish or destroy, and variables with secrets.
//!
//! No table can list a project's own tasks, but their authors name them for what they do.

use super::arguments::Arguments;
use super::finding::{Finding, READS};

const SHIPPING: &[&str] = &["deploy", "redeploy", "undeploy", "publish", "unpublish", "rollout"];
/// These ship something only at the start of a name: `assembleRelease` merely builds.
const LEADING_SHIPPING: &[&str] = &["release", "upload", "ship", "promote", "submit"];
/// One of these in a name, or as an option, means that nothing leaves the machine.
const HARMLESS: &[&str] = &[
    "dry", "dryrun", "noop", "local", "preview", "check", "lint", "test", "tests", "spec", "build",
    "notes", "plan", "validate", "verify", "help", "version", "list", "status", "snapshot",
    "vendor",
];
/// What follows these is a package, a test or a new thing, whatever it is called.
const NAMING: &[&str] =
    &["install", "i", "add", "remove", "uninstall", "new", "create", "init", "g", "generate"];
const DESTROYING: &[&str] = &["drop", "reset", "wipe", "nuke", "purge", "truncate", "destroy"];
/// With one of [`MIGRATING`] these take a migration back, and its tables and columns with it.
const UNDOING: &[&str] = &["downgrade", "rollback", "revert", "undo", "fresh"];
const MIGRATING: &[&str] = &["migrate", "migration", "migrations", "db", "schema", "ecto"];
const STORES: &[&str] = &["db", "database", "schema", "prod", "production", "infra", "cluster"];
/// These are everyday work on one's own copy of a service, and not in production.
const CHANGING: &[&str] = &[
    "apply",
    "migrate",
    "migration",
    "upgrade",
    "seed",
    "sync",
    "import",
    "restore",
    "restart",
    "stop",
    "scale",
    "patch",
    "replace",
    "update",
    "rollback",
    "push",
    "up",
    "down",
];
const SECRET_WORDS: &[&str] =
    &["key", "apikey", "token", "secret", "password", "passwd", "pass", "credentials"];

/// Splits `db:drop`, `deploy-prod.sh` or `publishToSonatype` into words in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_small_letter = false;
    for c in name.chars().take(200) {
        if c.is_ascii_uppercase() && follows_small_letter {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        follows_small_letter = c.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn has_any(words: &[String], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(&word.as_str()))
}

/// Judges a task runner, a script or an unknown program by its name and by its operands.
pub fn of_task(program: &str, arguments: &Arguments) -> Finding {
    let is_trial = arguments.options.iter().any(|option| {
        let words = words(&option.name);
        let is_harmless = words.first().is_some_and(|first| HARMLESS.contains(&first.as_str()));
        // Among other arguments, `--version` names what is to be released.
        let names_release = option.name == "--version" && arguments.all.len() > 1;
        option.name == "-n" || is_harmless && !names_release
    });
    if is_trial || arguments.operands().any(|arg| arg.text.starts_with("--dry")) {
        return READS;
    }
    let operands = arguments.operands().map(|arg| arg.text.as_str());
    let operands: Vec<_> = operands.filter(|text| !text.contains(['/', '=', ' ', '.'])).collect();
    let tasks = operands
        .iter()
        .take_while(|word| !NAMING.contains(*word) || matches!(program, "mvn" | "mvnw" | "make"));
    if undoes_migration(&tasks.clone().flat_map(|name| words(name)).collect::<Vec<_>>()) {
        return Finding::dangerous("is named as if it takes a migration back");
    }
    for (position, name) in [&program].into_iter().chain(tasks).enumerate() {
        let words = words(name);
        if has_any(&words, HARMLESS) {
            continue;
        }
        // Further on, `release` is more often the kind of build, as in `./build.sh release`.
        let may_lead = position == 0 || !program.contains("build");
        let leads = may_lead && has_any(&words[..words.len().min(1)], LEADING_SHIPPING);
        if leads || has_any(&words, SHIPPING) {
            return Finding::dangerous("is named as if it publishes or deploys");
        }
        if has_any(&words, DESTROYING) && has_any(&words, STORES) {
            return Finding::dangerous("is named as if it destroys data");
        }
    }
    READS
}

fn undoes_migration(words: &[String]) -> bool {
    // `db:down` only stops a container.
    let migrates_down = has_any(words, &["down"]) && has_any(words, &["migrate", "migration"]);
    (migrates_down || has_any(words, UNDOING) && has_any(words, MIGRATING))
        && !has_any(words, HARMLESS)
}

pub fn is_dry_run(arguments: &Arguments) -> bool {
    const STARTS: [&str; 5] = ["--dry", "--noop", "--pretend", "--check", "--help"];
    arguments.all.iter().any(|arg| STARTS.iter().any(|start| arg.text.starts_with(start)))
}

pub fn is_production(name: &str) -> bool {
    let words = words(name);
    has_any(&words, &["prod", "production"]) && !has_any(&words, &["non", "pre"])
}

/// Whether the operands tell a tool to change the service that it is aimed at.
pub fn changes_service(arguments: &Arguments) -> bool {
    let verbs = arguments.operands().filter(|arg| !arg.text.contains(['/', '.']));
    let words: Vec<_> = verbs.flat_map(|arg| words(&arg.text)).collect();
    has_any(&words, CHANGING) && !has_any(&words, HARMLESS)
}

pub fn is_secret_variable(name: &str) -> bool {
    let words = words(name);
    let is_shared = !name.contains(char::is_lowercase);
    let names_a_place = has_any(&words, &["path", "file", "dir", "id", "public", "name"]);
    is_shared && words.len() > 1 && has_any(&words, SECRET_WORDS) && !names_a_place
}

/// Whether `text` holds the stand-in for a variable with a secret, such as `$NPM_TOKEN`.
pub fn expands_secret(text: &str) -> bool {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let mut names = text.split('$').skip(1).filter_map(|rest| rest.split(ends_name).next());
    names.any(is_secret_variable)
}

pub fn prints_environment(command: &str) -> bool {
    matches!(command, "env" | "printenv" | "set" | "export" | "export -p" | "declare -x")
}

/// Whether a search for `pattern` is a search for secrets.
pub fn looks_for_secrets(pattern: &str) -> bool {
    let words = words(pattern);
    has_any(&words, SECRET_WORDS) || has_any(&words, &["aws", "auth", "cred"])
}
