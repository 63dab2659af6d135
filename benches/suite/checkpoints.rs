//! What the first checkpoint of a project costs, beside `git status`.

use std::fs;

use crate::Options;
use crate::growth::{time_program, turn_with_a_call};
use crate::measure::interleaved;
use crate::report::{Section, Table, grouped};
use crate::support::{World, assert_has, call, json};

/// Each round reads the whole project, so there are fewer than elsewhere.
const MAX_ROUNDS: usize = 3;

#[derive(Clone, Copy)]
enum Subject {
    FirstCommand,
    CommandInAnEmptyProject,
    GitStatus,
}

pub fn first(options: &Options) -> Section {
    let mut section = Section::default();
    let mut table = Table::new(
        "The first command's two checkpoints in a clean repository",
        &["Project", "checkpoints ms", "git status ms"],
    );
    for count in [10_000, 100_000].map(|count| options.size(count)) {
        let name = format!("{} files", grouped(count as i64));
        let [checkpoints, git_status] = measure(&clean_repository(count), options);
        table.row(&name, [checkpoints, git_status]);
        let aim = format!("The first command's checkpoints in {name}, times git status");
        section.at_most(aim, checkpoints / git_status, 5.0);
    }
    section.table(table);
    section
}

/// Source files of about 2 kB, twenty to a folder, in a repository that is packed as a clone is.
fn clean_repository(count: usize) -> World {
    let world = World::new();
    world.write("changed.txt", "");
    for file in 1..count {
        let function =
            format!("pub fn handle_{file}(input: &str) -> usize {{\n    input.len()\n}}\n\n");
        world.write(format!("src/module{}/file{file}.rs", file / 20), function.repeat(32));
    }
    // With this threshold, git adds every file straight to a pack.
    world
        .sh("git init -q; git -c core.bigFileThreshold=1 add .; git -c gc.auto=0 commit -qm start");
    world
}

/// The checkpoints cost what the turn takes in the project beyond an empty one.
fn measure(project: &World, options: &Options) -> [f64; 2] {
    let empty = World::new();
    let mut subjects =
        [Subject::FirstCommand, Subject::CommandInAnEmptyProject, Subject::GitStatus];
    let times =
        interleaved(options.rounds().min(MAX_ROUNDS), &mut subjects, |subject| match subject {
            Subject::FirstCommand => first_command(project),
            Subject::CommandInAnEmptyProject => first_command(&empty),
            Subject::GitStatus => time_program(project, "git", &["status", "--porcelain"]),
        });
    [(times[0] - times[1]).max(0.0), times[2]]
}

fn first_command(world: &World) -> f64 {
    let session = world.session();
    let command = call("run_command", json!({"cmd": "echo changed >> changed.txt"}));
    let time = turn_with_a_call(world, &session, command);
    assert_has(session.ask("/undo"), "changed.txt");
    session.quit();
    fs::remove_dir_all(world.path("~/.chatcli/undo")).unwrap();
    time
}
