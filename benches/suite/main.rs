//! The benchmarks. `cargo bench -- --help` lists the parts; `docs/performance.md` explains them.

#![allow(clippy::unwrap_used)]

#[path = "../../tests/support/mod.rs"]
mod support;

mod chart;
mod checkpoints;
mod comparison;
mod confinement;
mod driver;
mod edits;
mod growth;
mod instructions;
mod load;
mod lockstep;
mod measure;
mod pressure;
mod report;
mod sessions;
mod stack;
mod threads;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use report::{Report, Section};

/// A part that takes this long is waiting for a reply that will never come.
const HUNG: Duration = Duration::from_secs(600);

/// Measures chatcli, or with --agent any other ACP agent. Every reply is checked.
#[derive(Clone, Parser)]
#[command(name = "cargo bench --")]
struct Options {
    /// The parts to run; all by default
    parts: Vec<Part>,
    /// Load another agent: a shell command, in which $MODEL_URL is the scripted model, or a tcp://
    /// or ws:// URL, whose token is $CHATCLI_ACP_TOKEN
    #[arg(long, value_name = "COMMAND|URL", conflicts_with = "parts")]
    agent: Option<String>,
    /// Also send that agent prompts; it must be using the scripted model
    #[arg(long, requires = "agent")]
    prompts: bool,
    /// Compare with another build of chatcli, such as the last release
    #[arg(long, value_name = "FILE", conflicts_with = "agent")]
    against: Option<PathBuf>,
    /// How often each part runs on each of the two builds
    #[arg(long, value_name = "COUNT", default_value_t = 3, requires = "against")]
    repeats: usize,
    /// A binary of benches/baseline; by default it is built
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The repository whose commits `edits` replays; it may also follow that word
    #[arg(long, value_name = "DIR", default_value = env!("CARGO_MANIFEST_DIR"))]
    repository: PathBuf,
    /// How many hunks `edits` replays
    #[arg(long, value_name = "COUNT", default_value_t = 100)]
    hunks: usize,
    /// Where results.json, results.md and chart.svg go
    #[arg(long, value_name = "DIR", default_value = "target/bench")]
    out: PathBuf,
    /// Small sizes and short runs: checks the benchmarks, and gives no figure worth quoting
    #[arg(long)]
    quick: bool,
    /// `layers` passes this to the copy of the suite that it runs under Valgrind.
    #[arg(long, hide = true)]
    counted_batches: Option<usize>,
    /// `--against` passes this to the two copies of the suite that it runs.
    #[arg(long, hide = true)]
    in_lockstep: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The instructions that each layer adds (needs valgrind), and the speed of the codec
    Layers,
    /// Cheap requests over each transport, beside cat and the official crate
    Requests,
    /// Chat turns, tool calls, streaming and cancels over each transport
    Turns,
    /// Turn overhead as the history grows
    History,
    /// Search beside ripgrep, checkpoints beside git status, and edits in large files
    Files,
    /// The first checkpoint of a large project, beside git status
    Checkpoints,
    /// The hunks of real commits through both patch tools, with the slips that models make
    Edits,
    /// Start-up with saved sessions and MCP servers; listing, loading and idle memory
    Sessions,
    /// What a turn writes, and the memory, as a thread grows past many compactions
    Threads,
    /// A warm prompt with facts, skills and a large context
    Knowledge,
    /// What the sandbox adds to a command
    Sandbox,
    /// A thousand connections
    Connections,
    /// A flood of requests, and a client that stops reading
    Flood,
}

impl Part {
    /// The parts that measure the cost of the binary, in ways that every release supports.
    const COMPARED: [Self; 8] = [
        Self::Requests,
        Self::Turns,
        Self::History,
        Self::Files,
        Self::Sessions,
        Self::Knowledge,
        Self::Connections,
        Self::Flood,
    ];

    fn run(self, options: &Options) -> Section {
        match self {
            Self::Layers => stack::layers(options),
            Self::Requests => load::requests(options),
            Self::Turns => load::turns(options),
            Self::History => growth::history(options),
            Self::Files => growth::files(options),
            Self::Checkpoints => checkpoints::first(options),
            Self::Edits => edits::replay(options),
            Self::Sessions => sessions::all(options),
            Self::Threads => threads::growth(options),
            Self::Knowledge => growth::knowledge(options),
            Self::Sandbox => confinement::commands(options),
            Self::Connections => pressure::connections(options),
            Self::Flood => pressure::flood(options),
        }
    }
}

impl Options {
    /// `full`, or a twentieth of it with `--quick`.
    fn size(&self, full: usize) -> usize {
        if self.quick { full.div_ceil(20) } else { full }
    }

    /// How long one cell of a table is under load.
    fn period(&self) -> Duration {
        Duration::from_millis(self.size(1000) as u64)
    }

    fn rounds(&self) -> usize {
        if self.quick { 2 } else { 9 }
    }
}

fn main() -> ExitCode {
    let options = Options::parse_from(arguments());
    if let Some(batches) = options.counted_batches {
        stack::send_counted(batches);
        return ExitCode::SUCCESS;
    }
    if options.in_lockstep {
        lockstep::join();
    }
    raise_descriptor_limit();
    let mut report = Report::begin(&options);
    let all = if options.against.is_some() { &Part::COMPARED } else { Part::value_variants() };
    let parts = if options.parts.is_empty() { all } else { &options.parts };
    if let Some(agent) = options.agent.clone() {
        report.add("agent", guarded(&options, move |options| load::foreign(&agent, options)));
    } else {
        for &part in parts {
            let name = part.to_possible_value().unwrap();
            let section = match &options.against {
                Some(other) => comparison::part(name.get_name(), other, &options),
                None => guarded(&options, move |options| part.run(options)),
            };
            report.add(name.get_name(), section);
        }
    }
    report.finish(&options.out)
}

/// Gives the command line, with `edits REPO` spelled as `edits --repository REPO`.
fn arguments() -> Vec<String> {
    let mut arguments: Vec<String> = std::env::args().collect();
    let is_repository = |word: &str| !word.starts_with('-') && Part::from_str(word, false).is_err();
    if let Some(at) =
        arguments.windows(2).position(|pair| pair[0] == "edits" && is_repository(&pair[1]))
    {
        arguments.insert(at + 1, "--repository".into());
    }
    arguments
}

/// Runs a part so that its panic or hang does not lose the other parts' figures.
fn guarded(
    options: &Options,
    part: impl FnOnce(&Options) -> Section + Send + 'static,
) -> Option<Section> {
    let (options, (done, result)) = (options.clone(), mpsc::channel());
    std::thread::spawn(move || done.send(part(&options)).ok());
    result.recv_timeout(HUNG).ok()
}

/// A thousand connections need more descriptors than the usual soft limit.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    let current = Some(maximum.unwrap_or(u64::MAX).min(10_000));
    setrlimit(Resource::Nofile, Rlimit { current, maximum }).ok();
}
