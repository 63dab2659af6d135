//! This build beside another, such as the last release. Each part runs on the two in turn, several
//! times, so that a busy minute hits them alike.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::Options;
use crate::measure::median;
use crate::report::{Section, Table};
use crate::support::World;

/// A row may be this many times worse than the other build's.
const TOLERANCE: f64 = 1.15;

/// The part of `results.json` that is compared. A figure that was not measured is `null` there.
#[derive(Deserialize)]
struct Results {
    tables: Vec<SavedTable>,
}

#[derive(Deserialize)]
struct SavedTable {
    title: String,
    columns: Vec<String>,
    rows: Vec<(String, Vec<Option<f64>>)>,
}

/// One build's samples of each figure, by the table's title, the row's name and the column's place.
type Samples<'a> = HashMap<(&'a str, &'a str, usize), Vec<f64>>;

pub fn part(name: &str, other: &Path, options: &Options) -> Option<Section> {
    let binaries = [World::binary(), other.to_owned()];
    let mut runs = [Vec::new(), Vec::new()];
    for round in 0..options.repeats {
        // They also take turns at going first, since the second finds the disk busy.
        for build in [round % 2, 1 - round % 2] {
            runs[build].push(run(name, &binaries[build], options)?);
        }
    }
    let [ours, theirs] = runs.each_ref().map(|runs| samples(runs));
    let mut section = Section::default();
    for table in &runs[0].first()?.tables {
        let headings = &table.columns[1..];
        let columns: Vec<_> = table.columns.iter().map(String::as_str).collect();
        let mut ratios = Table::new(format!("{}: times worse", table.title), &columns);
        for (row, _) in &table.rows {
            let ratio = |(column, heading): (usize, &String)| {
                let figure = |samples: &Samples| {
                    let samples = samples.get(&(table.title.as_str(), row.as_str(), column));
                    samples.map_or(f64::NAN, |samples| median(samples.iter().copied()))
                };
                times_worse(heading, figure(&ours), figure(&theirs))
            };
            ratios.row(row, headings.iter().enumerate().map(ratio).collect::<Vec<_>>());
        }
        let worst = ratios.rows.iter().map(|(_, ratios)| ratios[0]).fold(f64::NAN, f64::max);
        section.at_most(format!("{}: worst row, {}", table.title, headings[0]), worst, TOLERANCE);
        section.table(ratios);
    }
    Some(section)
}

/// Runs one part in a copy of the suite, since the binary under test is chosen for a whole process.
fn run(part: &str, binary: &Path, options: &Options) -> Option<Results> {
    let out = tempfile::tempdir().unwrap();
    let mut suite = Command::new(std::env::current_exe().unwrap());
    suite.arg(part).arg("--out").arg(out.path()).env("CHATCLI_BIN", binary).stdout(Stdio::null());
    suite.args(options.quick.then_some("--quick"));
    if let Some(baseline) = &options.baseline {
        suite.arg("--baseline").arg(baseline);
    }
    if !suite.status().unwrap().success() {
        eprintln!("`{part}` failed with {}, so it is not compared.", binary.display());
        return None;
    }
    Some(serde_json::from_slice(&std::fs::read(out.path().join("results.json")).unwrap()).unwrap())
}

fn samples(runs: &[Results]) -> Samples<'_> {
    let mut samples = Samples::new();
    for table in runs.iter().flat_map(|run| &run.tables) {
        for (row, figures) in &table.rows {
            for (column, figure) in figures.iter().enumerate() {
                samples.entry((&table.title, row, column)).or_default().extend(*figure);
            }
        }
    }
    samples.retain(|_, figures| !figures.is_empty());
    samples
}

/// Of a rate, more is better. Every other figure is a cost.
fn times_worse(heading: &str, ours: f64, theirs: f64) -> f64 {
    if heading.ends_with(" second") { theirs / ours } else { ours / theirs }
}
