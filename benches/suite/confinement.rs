//! What the sandbox adds to a command.

use crate::Options;
use crate::growth::{turn_with_a_call, write_tree};
use crate::measure::median;
use crate::report::{Section, Table, grouped};
use crate::support::{World, assert_has, call, json};

const MOST_ADDED_MS: f64 = 25.0;

pub fn commands(options: &Options) -> Section {
    let mut section = Section::default();
    let mut table =
        Table::new("A turn that runs `true`", &["Project", "unconfined ms", "confined ms"]);
    for files in [100, 10_000].map(|files| options.size(files)) {
        let world = World::new();
        write_tree(&world, "src", files);
        let sessions = ["auto", "sandbox"].map(|level| {
            let session = world.session();
            assert_has(session.ask(&format!("/policy mode {level}")), "For this thread");
            session
        });
        let round = |_| {
            let command = || call("run_command", json!({"cmd": "true"}));
            sessions.each_ref().map(|session| turn_with_a_call(&world, session, command()))
        };
        // The first round opens the sandbox, which happens once a session.
        let rounds: Vec<_> = (0..=options.rounds()).map(round).collect();
        let unconfined = median(rounds[1..].iter().map(|[unconfined, _]| *unconfined));
        let confined = median(rounds[1..].iter().map(|[_, confined]| *confined));
        let name = format!("{} files", grouped(files as i64));
        section.at_most(
            format!("ms that confinement adds, {name}"),
            confined - unconfined,
            MOST_ADDED_MS,
        );
        table.row(name, [unconfined, confined]);
    }
    section.table(table);
    section
}
