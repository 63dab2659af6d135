//! Has the scripted model make each edit, and judges the file that results.

use super::hunks::{self, Hunk, Line, Sign, side};
use super::slips::{SLIPS, in_ascii, with_single_spaces};
use crate::Options;
use crate::report::{Section, Table};
use crate::support::{Value, World, json, say};

/// Gives the arguments with which a tool makes an edit in a file.
type Arguments = fn(&str, &[Line]) -> Value;

const TOOLS: [(&str, Arguments); 2] = [("patch_file", search_and_replace), ("apply_patch", patch)];

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    /// The file is byte for byte what the commit made of it.
    Right,
    /// It differs only in blank lines, marks or spaces within lines, which the slip left open.
    OtherSpacing,
    Refused,
    Wrong,
}

struct Trial {
    tool: &'static str,
    slip: &'static str,
    outcome: Outcome,
}

pub fn replay(options: &Options) -> Section {
    let repository = &options.repository;
    let hunks = hunks::sample(repository, options.size(options.hunks));
    assert!(!hunks.is_empty(), "{} has no commit that changes a text file", repository.display());
    let world = World::new();
    world.model.keep_only_last();
    let trials: Vec<Trial> = hunks.iter().flat_map(|hunk| try_all_slips(&world, hunk)).collect();

    let count = |outcome, is_counted: &dyn Fn(&Trial) -> bool| {
        trials.iter().filter(|trial| trial.outcome == outcome && is_counted(trial)).count() as f64
    };
    let outcomes = [Outcome::Right, Outcome::OtherSpacing, Outcome::Refused, Outcome::Wrong];
    let mut section = Section::default();
    for (tool, _) in TOOLS {
        let title = format!("{} hunks of real commits through `{tool}`", hunks.len());
        let mut table = Table::new(title, &["Slip", "right", "other spacing", "refused", "wrong"]);
        for (slip, _) in SLIPS {
            let is_counted = |trial: &Trial| trial.tool == tool && trial.slip == slip;
            table.row(slip, outcomes.map(|outcome| count(outcome, &is_counted)));
        }
        table.row("All", outcomes.map(|outcome| count(outcome, &|trial| trial.tool == tool)));
        section.table(table);
    }
    let refused = 100.0 * count(Outcome::Refused, &|_| true) / trials.len() as f64;
    section.at_most("Edits that were refused, %", refused, 5.0);
    section.at_most("Edits that were wrong", count(Outcome::Wrong, &|_| true), 0.0);
    section
}

/// Makes one hunk with each tool and each slip that changes its quote, in one reply.
fn try_all_slips(world: &World, hunk: &Hunk) -> Vec<Trial> {
    let mut reply = say("Editing.");
    let mut made = Vec::new();
    for (index, (slip, misquote)) in SLIPS.into_iter().enumerate() {
        let lines = misquote(hunk);
        if index > 0 && side(&lines, Sign::Added) == side(&hunk.lines, Sign::Added) {
            continue;
        }
        for (tool, arguments) in TOOLS {
            let file = format!("{tool}-{index}.txt");
            world.write(&file, &hunk.before);
            reply = reply.call(tool, arguments(&file, &lines));
            made.push((tool, slip, file));
        }
    }
    world.model.script([reply, say("Done.")]);
    let agent = world.agent();
    let statuses = agent.session().prompt("Edit").statuses();
    agent.quit();
    assert_eq!(statuses.len(), made.len());

    let mut trials = Vec::new();
    for ((tool, slip, file), status) in made.into_iter().zip(statuses) {
        let outcome = match judge(hunk, &world.read(file), status == "completed") {
            // Without a slip, nothing excuses any difference.
            Outcome::OtherSpacing if slip == SLIPS[0].0 => Outcome::Wrong,
            outcome => outcome,
        };
        if outcome == Outcome::Wrong {
            eprintln!("Wrong: {tool}, \"{slip}\", line {} of {}", hunk.start, hunk.origin);
        }
        trials.push(Trial { tool, slip, outcome });
    }
    trials
}

fn judge(hunk: &Hunk, result: &str, is_completed: bool) -> Outcome {
    // Indentation is kept, so a line in another block never passes for other spacing.
    let without_spacing = |text: &str| -> Vec<String> {
        let visible = text.lines().filter(|line| !line.trim().is_empty());
        visible.map(|line| with_single_spaces(&in_ascii(line))).collect()
    };
    if !is_completed {
        if result == hunk.before { Outcome::Refused } else { Outcome::Wrong }
    } else if result == hunk.after {
        Outcome::Right
    } else if without_spacing(result) == without_spacing(&hunk.after) {
        Outcome::OtherSpacing
    } else {
        Outcome::Wrong
    }
}

fn search_and_replace(file: &str, lines: &[Line]) -> Value {
    let text =
        |left_out| side(lines, left_out).iter().map(|line| format!("{line}\n")).collect::<String>();
    json!({"file": file, "search": text(Sign::Added), "replace": text(Sign::Removed)})
}

fn patch(file: &str, lines: &[Line]) -> Value {
    let signed = |Line { sign, text }: &Line| match sign {
        Sign::Context => format!(" {text}\n"),
        Sign::Removed => format!("-{text}\n"),
        Sign::Added => format!("+{text}\n"),
    };
    let body: String = lines.iter().map(signed).collect();
    json!({"input": format!("*** Begin Patch\n*** Update File: {file}\n@@\n{body}*** End Patch")})
}
