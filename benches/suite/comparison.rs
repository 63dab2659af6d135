//! This build beside another, such as the last release.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;

use crate::measure::{IDLE, PEAK, median};
use crate::report::{Section, Table};
use crate::support::World;
use crate::{Options, lockstep};

/// A row may be this many times worse than the other build's.
const TOLERANCE: f64 = 1.15;

/// The part of `results.json` that is compared.
#[derive(Deserialize)]
struct Results {
    tables: Vec<SavedTable>,
}

#[derive(Deserialize)]
struct SavedTable {
    title: String,
    columns: Vec<String>,
    /// A figure that was not measured is `null`.
    rows: Vec<(String, Vec<Option<f64>>)>,
}

impl SavedTable {
    /// Where the figures under this heading are in a row.
    fn place_of(&self, heading: &str) -> Option<usize> {
        self.columns[1..].iter().position(|it| it == heading)
    }
}

/// Adds a column with the peak that this build would have if it idled as the other one does. A
/// peak includes the idle memory, so this tells what the load itself costs more.
fn add_peak_at_equal_idle([ours, theirs]: &mut [Results; 2]) {
    for (ours, theirs) in ours.tables.iter_mut().zip(&mut theirs.tables) {
        let Some((peak, idle)) = ours.place_of(PEAK).zip(ours.place_of(IDLE)) else { continue };
        for ((_, ours), (_, theirs)) in ours.rows.iter_mut().zip(&mut theirs.rows) {
            let idle_gap = ours[idle].zip(theirs[idle]).map(|(ours, theirs)| ours - theirs);
            ours.push(ours[peak].zip(idle_gap).map(|(peak, gap)| peak - gap));
            theirs.push(theirs[peak]);
        }
        ours.columns.push("peak at equal idle".to_owned());
    }
}

/// Gives each figure of a part as the median, over the repeats, of how many times worse ours is.
pub fn part(name: &str, other: &Path, options: &Options) -> Option<Section> {
    let repeats = (0..options.repeats).map(|repeat| run_both(name, other, repeat, options));
    let mut repeats: Vec<_> = repeats.collect::<Option<_>>()?;
    repeats.iter_mut().for_each(add_peak_at_equal_idle);
    let mut section = Section::default();
    for (place, table) in repeats.first()?[0].tables.iter().enumerate() {
        let headings = &table.columns[1..];
        let columns: Vec<_> = table.columns.iter().map(String::as_str).collect();
        let mut ratios = Table::new(format!("{}: times worse", table.title), &columns);
        for (row, (name, _)) in table.rows.iter().enumerate() {
            let ratio = |(column, heading): (usize, &String)| {
                let figure = |results: &Results| results.tables[place].rows[row].1[column];
                median(repeats.iter().map(|[ours, theirs]| {
                    times_worse(heading, figure(ours), figure(theirs)).unwrap_or(f64::NAN)
                }))
            };
            ratios.row(name, headings.iter().enumerate().map(ratio).collect::<Vec<_>>());
        }
        for (column, heading) in headings.iter().enumerate().filter(|(_, it)| !is_tail(it)) {
            let worst = ratios.rows.iter().map(|(_, row)| row[column]).fold(f64::NAN, f64::max);
            section.at_most(format!("{}: worst row, {heading}", table.title), worst, TOLERANCE);
        }
        section.table(ratios);
    }
    Some(section)
}

/// Runs one part in two copies of the suite, since the binary under test is chosen for a whole
/// process. Our results come first.
fn run_both(part: &str, other: &Path, repeat: usize, options: &Options) -> Option<[Results; 2]> {
    let builds = [World::binary(), other.to_owned()].map(|it| (it, tempfile::tempdir().unwrap()));
    // They take turns at going first, since the second finds the disk busy.
    let order = [&builds[repeat % 2], &builds[1 - repeat % 2]];
    let successes = lockstep::run(order.map(|(binary, out)| {
        let mut suite = Command::new(std::env::current_exe().unwrap());
        suite.args([part, "--in-lockstep", "--out"]).arg(out.path()).env("CHATCLI_BIN", binary);
        suite.args(options.quick.then_some("--quick"));
        if let Some(baseline) = &options.baseline {
            suite.arg("--baseline").arg(baseline);
        }
        suite
    }));
    if let Some(failed) = successes.iter().position(|success| !success) {
        eprintln!("`{part}` failed with {}, so it is not compared.", order[failed].0.display());
        return None;
    }
    Some(builds.map(|(_, out)| {
        serde_json::from_slice(&std::fs::read(out.path().join("results.json")).unwrap()).unwrap()
    }))
}

/// Of a rate, more is better. Every other figure is a cost.
fn times_worse(heading: &str, ours: Option<f64>, theirs: Option<f64>) -> Option<f64> {
    Some(if heading.ends_with(" second") { theirs? / ours? } else { ours? / theirs? })
}

/// These figures rest on a few requests, so they are shown but not judged.
fn is_tail(heading: &str) -> bool {
    heading.starts_with("p99")
}
