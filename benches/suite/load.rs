//! Real processes under load, over each transport.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::Options;
use crate::driver::{Driver, Run};
use crate::lockstep::give_way;
use crate::measure::{IDLE, PEAK, SETTLE, interleaved, peak_mb, percentile, resident_kb};
use crate::report::{Section, Table, grouped};
use crate::support::link::Link;
use crate::support::{Listener, Process, TOKEN, World};
use crate::workload::{self, Workload};

const MOST_SESSIONS: usize = 256;
const SESSION_COUNTS: [usize; 3] = [1, 16, MOST_SESSIONS];
/// With the most sessions, a period is one burst of turns, and a single burst is a matter of luck.
const CROWDED_PERIODS: usize = 4;
/// Sessions are replaced after this many turns, so that history's growth is measured elsewhere.
const TURNS_PER_SESSION: usize = 10;
/// A row's time is cut into this many slices, between which another build can be measured.
const SLICES: u32 = 10;
const CHEAP_RATE: u32 = 5000;
const CHAT_RATE: u32 = 200;
const LATENCY_MS: [&str; 7] = ["Agent", "per second", "p50 ms", "p99 ms", "p99.9 ms", PEAK, IDLE];
const LATENCY_US: [&str; 7] = ["Agent", "per second", "p50 µs", "p99 µs", "p99.9 µs", PEAK, IDLE];

#[derive(Clone)]
enum Subject {
    Cat,
    Baseline(PathBuf),
    Stdio,
    Listening(&'static str),
    Foreign(String),
}

const OURS: [Subject; 3] = [Subject::Stdio, Subject::Listening("tcp"), Subject::Listening("ws")];

/// A freshly started subject. The driver comes first, so that it disconnects before the process ends.
struct Started {
    driver: Driver,
    child: Option<Process>,
    listener: Option<Listener>,
    world: World,
}

impl Subject {
    fn name(&self) -> &'static str {
        match self {
            Self::Cat => "cat",
            Self::Baseline(_) => "official crate, stdio",
            Self::Stdio => "chatcli, stdio",
            Self::Listening("tcp") => "chatcli, TCP",
            Self::Listening(_) => "chatcli, WebSocket",
            Self::Foreign(_) => "agent",
        }
    }

    fn start(&self) -> Started {
        let world = workload::world();
        let (mut child, mut listener) = (None, None);
        let mut piped = |command| {
            let (link, process) = Link::pipes(command);
            child = Some(process);
            link
        };
        let remote = |url: &str, token: &str| {
            Driver::connect(Link::connect(url, token).expect(url), Some(token))
        };
        let driver = match self {
            Self::Cat => Driver::echo(piped(world.program("cat"))),
            Self::Baseline(binary) => Driver::connect(piped(world.program(binary)), None),
            Self::Stdio => Driver::connect(piped(world.command(&["acp"])), None),
            Self::Listening(scheme) => {
                let server = listener
                    .insert(world.listen(&["--listen", &format!("{scheme}://127.0.0.1:0")]));
                remote(&server.urls[0], TOKEN)
            }
            Self::Foreign(url) if url.starts_with("tcp://") || url.starts_with("ws://") => {
                remote(url, &std::env::var("CHATCLI_ACP_TOKEN").unwrap_or_default())
            }
            Self::Foreign(line) => {
                let mut command = Command::new("sh");
                command
                    .args(["-c", &format!("exec env {line}")])
                    .env("MODEL_URL", world.model.url(""));
                Driver::connect(piped(command), None)
            }
        };
        Started { driver, child, listener, world }
    }

    /// The memory of a process that has opened one session and done nothing else.
    fn idle_mb(&self) -> f64 {
        let mut started = self.start();
        started.driver.open(1, &started.world.project, None);
        std::thread::sleep(SETTLE);
        started.process().map_or(f64::NAN, resident_kb) / 1e3
    }

    /// The mode that a workload runs in; another agent stays in its default.
    fn mode(&self, workload: Workload) -> Option<&'static str> {
        let chats = matches!(workload, Workload::Chat | Workload::Stream | Workload::Cancel);
        (chats && !matches!(self, Self::Foreign(_))).then_some("chat")
    }
}

impl Started {
    fn process(&self) -> Option<&Process> {
        self.child.as_ref().or(self.listener.as_deref())
    }

    fn figures(&self, run: &Run, units_per_ms: f64, idle_mb: f64) -> [f64; 6] {
        let [p50, p99, p999] =
            [50.0, 99.0, 99.9].map(|percent| percentile(&run.latencies, percent) * units_per_ms);
        [run.per_second(), p50, p99, p999, self.process().map_or(f64::NAN, peak_mb), idle_mb]
    }
}

pub fn idle_mb_on_stdio() -> f64 {
    Subject::Stdio.idle_mb()
}

/// The subjects settle at the same time, since that is only waiting.
fn idle_mb_of_each(subjects: &[Subject]) -> Vec<f64> {
    std::thread::scope(|scope| {
        let settling: Vec<_> = subjects.iter().map(|it| scope.spawn(|| it.idle_mb())).collect();
        settling.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

pub fn requests(options: &Options) -> Section {
    let mut section = Section::default();
    let subjects = [&[Subject::Cat, Subject::Baseline(baseline(options))], &OURS[..]].concat();
    let mut rates = pipelined(&subjects, options);
    let [_, official, stdio, tcp, websocket] = [0, 1, 2, 3, 4].map(|row| rates.rows[row].1[0]);
    // The floor would dwarf the other bars, so it moves into the title.
    let floor = rates.rows.remove(0).1[0];
    rates.title += &format!(" (cat: {})", grouped(floor as i64));
    section.table(rates.charted());
    section.table(closed_loop(&subjects, Workload::Cheap, options));
    section.table(fixed_rate(&subjects, Workload::Cheap, options));
    section.at_least(
        "Pipelined throughput over stdio, times the official crate's",
        stdio / official,
        20.0,
    );
    section.at_most("Throughput over stdio, times that over TCP", stdio / tcp, 2.0);
    section.at_most("Throughput over stdio, times that over WebSocket", stdio / websocket, 2.0);
    section
}

pub fn turns(options: &Options) -> Section {
    let mut section = Section::default();
    for workload in Workload::TURNS {
        section.table(closed_loop(&OURS, workload, options));
    }
    section.table(fixed_rate(&OURS, Workload::Chat, options));
    section
}

/// Tool calls are left out, since each agent names its tools in its own way.
pub fn foreign(agent: &str, options: &Options) -> Section {
    let (mut section, subjects) =
        (Section::default(), [Subject::Cat, Subject::Foreign(agent.into())]);
    section.table(pipelined(&subjects, options).charted());
    section.table(closed_loop(&subjects, Workload::Cheap, options));
    section.table(fixed_rate(&subjects, Workload::Cheap, options));
    for workload in
        [Workload::Chat, Workload::Stream, Workload::Cancel].into_iter().filter(|_| options.prompts)
    {
        section.table(closed_loop(&subjects[1..], workload, options));
    }
    section
}

fn baseline(options: &Options) -> PathBuf {
    if let Some(binary) = &options.baseline {
        return binary.canonicalize().expect("--baseline");
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut build = Command::new(env!("CARGO"));
    build
        .args(["build", "--release", "--locked", "--target-dir"])
        .arg(root.join("target/baseline"));
    assert!(build.current_dir(root.join("benches/baseline")).status().unwrap().success());
    root.join("target/baseline/release/baseline")
}

fn pipelined(subjects: &[Subject], options: &Options) -> Table {
    let open = |subject: &Subject| {
        let mut started = subject.start();
        (started.driver.open(1, &started.world.project, None), started)
    };
    let mut started: Vec<_> = subjects.iter().map(open).collect();
    let rates = interleaved(options.rounds(), &mut started, |(sessions, started)| {
        started.driver.pipelined(sessions, options.period() / 5).per_second()
    });
    let mut table = Table::new("Cheap requests, pipelined", &["Agent", "per second"]);
    subjects.iter().zip(rates).for_each(|(subject, rate)| table.row(subject.name(), [rate]));
    table
}

fn empty_table(workload: Workload, pace: &str) -> (Table, f64) {
    let (columns, units_per_ms) =
        if workload == Workload::Cheap { (LATENCY_US, 1e3) } else { (LATENCY_MS, 1.0) };
    (Table::new(format!("{}, {pace}", workload.title()), &columns), units_per_ms)
}

fn closed_loop(subjects: &[Subject], workload: Workload, options: &Options) -> Table {
    let (mut table, units_per_ms) = empty_table(workload, "closed loop");
    let idle = idle_mb_of_each(subjects);
    for count in SESSION_COUNTS.into_iter().filter(|&count| !options.quick || count <= 16) {
        for (subject, &idle_mb) in subjects.iter().zip(&idle) {
            let (mut started, mut total) = (subject.start(), Run::default());
            warm_up(subject, &mut started, workload);
            let is_crowd = count == MOST_SESSIONS && workload != Workload::Cheap;
            for _ in 0..if is_crowd { CROWDED_PERIODS } else { 1 } {
                total.add(one_period(subject, &mut started, workload, count, options.period()));
            }
            let name =
                format!("{}, {count} session{}", subject.name(), if count == 1 { "" } else { "s" });
            table.row(name, started.figures(&total, units_per_ms, idle_mb));
        }
    }
    table
}

fn one_period(
    subject: &Subject,
    Started { driver, world, .. }: &mut Started,
    workload: Workload,
    count: usize,
    period: Duration,
) -> Run {
    let mut run = Run::default();
    for slice in 1..=SLICES {
        give_way();
        let slice_end = period * slice / SLICES;
        // Sessions that take turns run on past a slice's end, so that all are busy at once.
        let (limit, end) = match workload {
            Workload::Cheap => (usize::MAX, slice_end),
            _ => (count * TURNS_PER_SESSION, period),
        };
        while run.elapsed < slice_end {
            let sessions = driver.open(count, &world.project, subject.mode(workload));
            run.add(driver.closed_loop(workload, &sessions, limit, end - run.elapsed));
            driver.close(&sessions);
        }
    }
    run
}

fn fixed_rate(subjects: &[Subject], workload: Workload, options: &Options) -> Table {
    let rate = if workload == Workload::Cheap { CHEAP_RATE } else { CHAT_RATE };
    let (mut table, units_per_ms) =
        empty_table(workload, &format!("arriving at {} a second", grouped(rate.into())));
    let count = options.size(2 * rate as usize);
    for (subject, idle_mb) in subjects.iter().zip(idle_mb_of_each(subjects)) {
        let mut started = subject.start();
        warm_up(subject, &mut started, workload);
        let sessions = if workload == Workload::Cheap { 16 } else { count };
        let sessions =
            started.driver.open(sessions, &started.world.project, subject.mode(workload));
        let mut run = Run::default();
        let share = count / SLICES as usize;
        for sessions in sessions.chunks(share).cycle().take(SLICES as usize) {
            give_way();
            run.add(started.driver.fixed_rate(workload, sessions, rate, share));
        }
        table.row(subject.name(), started.figures(&run, units_per_ms, idle_mb));
    }
    table
}

/// One request that is not counted, in which the agent sets up its HTTP client and the like.
fn warm_up(subject: &Subject, started: &mut Started, workload: Workload) {
    let sessions = started.driver.open(1, &started.world.project, subject.mode(workload));
    started.driver.closed_loop(workload, &sessions, 1, Duration::ZERO);
}
