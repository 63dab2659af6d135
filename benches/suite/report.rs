//! Results as Markdown tables and as JSON. A figure that could not be measured is NaN, and shows as `-`.

use std::fmt::{self, Display};
use std::path::Path;
use std::process::ExitCode;

use serde::Serialize;

use crate::{Options, chart};

#[derive(Serialize)]
pub struct Table {
    pub title: String,
    /// The heading of the rows' names, then those of their figures.
    pub columns: Vec<String>,
    pub rows: Vec<(String, Vec<f64>)>,
    /// Whether the first figure of each row is drawn as a bar.
    #[serde(skip)]
    pub charted: bool,
}

impl Table {
    pub fn new(title: impl Into<String>, columns: &[&str]) -> Self {
        let columns = columns.iter().map(ToString::to_string).collect();
        Self { title: title.into(), columns, rows: Vec::new(), charted: false }
    }

    pub fn charted(self) -> Self {
        Self { charted: true, ..self }
    }

    pub fn row(&mut self, name: impl Into<String>, figures: impl Into<Vec<f64>>) {
        self.rows.push((name.into(), figures.into()));
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let width =
            self.rows.iter().map(|(name, _)| name.len()).fold(self.columns[0].len(), usize::max);
        let widths = || self.columns[1..].iter().map(|heading| heading.len().max(9));
        let line = |name: &str, cells: Vec<String>| {
            let cells: String = cells
                .iter()
                .zip(widths())
                .map(|(cell, width)| format!(" {cell:>width$} |"))
                .collect();
            format!("| {name:width$} |{cells}\n")
        };
        write!(out, "### {}\n\n", self.title)?;
        out.write_str(&line(&self.columns[0], self.columns[1..].to_vec()))?;
        out.write_str(&line(
            &"-".repeat(width),
            widths().map(|width| "-".repeat(width - 1) + ":").collect(),
        ))?;
        for (name, figures) in &self.rows {
            out.write_str(&line(name, figures.iter().copied().map(figure).collect()))?;
        }
        Ok(())
    }
}

/// About three significant digits, with thousands apart.
pub fn figure(value: f64) -> String {
    match value.abs() {
        _ if !value.is_finite() => "-".into(),
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => grouped(value.round() as i64),
    }
}

pub fn grouped(whole: i64) -> String {
    match whole {
        -999..=999 => whole.to_string(),
        _ => format!("{},{:03}", grouped(whole / 1000), (whole % 1000).abs()),
    }
}

#[derive(Serialize)]
struct Target {
    what: String,
    bound: String,
    measured: f64,
    met: bool,
}

/// What one part found.
#[derive(Default, Serialize)]
pub struct Section {
    tables: Vec<Table>,
    targets: Vec<Target>,
}

impl Section {
    pub fn table(&mut self, table: Table) {
        println!("{table}");
        self.tables.push(table);
    }

    pub fn at_most(&mut self, what: impl Into<String>, measured: f64, bound: f64) {
        let met = measured <= bound;
        self.targets.push(Target {
            what: what.into(),
            bound: format!("at most {bound}"),
            measured,
            met,
        });
    }

    pub fn at_least(&mut self, what: impl Into<String>, measured: f64, bound: f64) {
        let met = measured >= bound;
        self.targets.push(Target {
            what: what.into(),
            bound: format!("at least {bound}"),
            measured,
            met,
        });
    }
}

#[derive(Serialize)]
pub struct Report {
    conditions: String,
    #[serde(flatten)]
    found: Section,
    failed_parts: Vec<String>,
}

impl Report {
    pub fn begin(options: &Options) -> Self {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let (cpus, load) = (read("/proc/cpuinfo"), read("/proc/loadavg"));
        let cpu = cpus
            .lines()
            .find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
        let conditions = format!(
            "{} build{}, {}, {} cores of {}, load average {} at the start",
            if cfg!(debug_assertions) { "Debug" } else { "Release" },
            if options.quick { " (quick run)" } else { "" },
            std::env::consts::OS,
            std::thread::available_parallelism().map_or(1, usize::from),
            cpu.unwrap_or(std::env::consts::ARCH),
            load.split_whitespace().next().unwrap_or("unknown"),
        );
        println!("{conditions}\n");
        Self { conditions, found: Section::default(), failed_parts: Vec::new() }
    }

    pub fn add(&mut self, part: &str, section: Option<Section>) {
        let Some(section) = section else { return self.failed_parts.push(part.into()) };
        self.found.tables.extend(section.tables);
        self.found.targets.extend(section.targets);
    }

    /// Writes the files. A wrong or missing reply fails the run; a missed target is only shown.
    pub fn finish(self, folder: &Path) -> ExitCode {
        let tables: String = self.found.tables.iter().map(|table| format!("{table}\n")).collect();
        let files = [
            ("results.md", format!("{}\n\n{tables}{}", self.conditions, self.targets())),
            ("results.json", serde_json::to_string_pretty(&self).unwrap()),
            ("chart.svg", chart::draw(&self.found.tables, &self.conditions)),
        ];
        std::fs::create_dir_all(folder).unwrap();
        for (name, content) in files {
            std::fs::write(folder.join(name), content).unwrap();
        }
        println!(
            "{}Wrote results.md, results.json and chart.svg in {}",
            self.targets(),
            folder.display()
        );
        if self.failed_parts.is_empty() {
            return ExitCode::SUCCESS;
        }
        eprintln!("These parts failed: {}", self.failed_parts.join(", "));
        ExitCode::FAILURE
    }

    fn targets(&self) -> String {
        let row = |Target { what, bound, measured, met }: &Target| {
            let verdict = match met {
                true => "met",
                false if measured.is_nan() => "not measured",
                false => "**missed**",
            };
            format!("| {what} | {bound} | {} | {verdict} |\n", figure(*measured))
        };
        match self.found.targets.iter().map(row).collect::<String>() {
            rows if rows.is_empty() => rows,
            rows => format!(
                "### Targets\n\n| What | Target | Measured | |\n| --- | --- | ---: | --- |\n{rows}\n"
            ),
        }
    }
}
