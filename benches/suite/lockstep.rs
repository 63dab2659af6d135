//! Lets two copies of the suite take turns, sample by sample. A shared machine's speed changes from
//! second to second, so two builds can be compared only by samples that lie close together.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A copy prints this line when it stops, and goes on when it reads any line.
const WAITING: &str = "Waiting for the other copy.";

static HAS_PARTNER: AtomicBool = AtomicBool::new(false);

/// Makes this process one of two copies, and waits for its first turn.
pub fn join() {
    HAS_PARTNER.store(true, Relaxed);
    give_way();
}

/// Lets the other copy, if there is one, take its next sample. Call it while no clock is running.
pub fn give_way() {
    if HAS_PARTNER.load(Relaxed) {
        println!("{WAITING}");
        std::io::stdin().read_line(&mut String::new()).unwrap();
    }
}

/// Runs both copies to their ends, never at the same time. Says whether each succeeded.
pub fn run(copies: [Command; 2]) -> [bool; 2] {
    let mut copies = copies.map(|mut command| {
        let mut copy = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let is_running = comes_to_wait(&mut copy);
        (copy, is_running)
    });
    while copies.iter().any(|(_, is_running)| *is_running) {
        for (copy, is_running) in copies.iter_mut().filter(|(_, is_running)| *is_running) {
            *is_running = writeln!(copy.stdin.as_ref().unwrap()).is_ok() && comes_to_wait(copy);
        }
    }
    copies.map(|(mut copy, _)| copy.wait().unwrap().success())
}

/// Reads a copy's output until it waits, or else until it ends. A copy that waits prints nothing,
/// so no output is lost with the buffer.
fn comes_to_wait(copy: &mut Child) -> bool {
    let lines = BufReader::new(copy.stdout.as_mut().unwrap()).lines();
    lines.map_while(Result::ok).any(|line| line == WAITING)
}
