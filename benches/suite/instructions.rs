//! Counts instructions with Valgrind, for costs that are smaller than a clock's noise.

use std::io::ErrorKind;
use std::process::Command;

/// Marks the start or the end of a stretch to count. Valgrind writes its count out at each call of
/// `getppid`, which nothing else here calls, and which keeps its name in a stripped build.
fn mark() {
    std::hint::black_box(std::os::unix::process::parent_id());
}

/// Does the work as one of the stretches that [`count`] reports.
pub fn stretch(work: impl FnOnce()) {
    mark();
    work();
    mark();
}

/// Runs this program again with `arguments`, and gives the instructions of each of its stretches, or
/// `None` if Valgrind is not installed.
pub fn count(arguments: &[&str]) -> Option<Vec<f64>> {
    let folder = tempfile::tempdir().unwrap();
    let run = Command::new("valgrind")
        .args(["--tool=callgrind", "--dump-before=getppid", "--callgrind-out-file=counts"])
        .arg(std::env::current_exe().unwrap())
        .args(arguments)
        .current_dir(&folder)
        .output();
    let output = match run {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        other => other.unwrap(),
    };
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    // The files with odd numbers hold what happened between the stretches.
    let files = (2..).step_by(2).map(|number| folder.path().join(format!("counts.{number}")));
    let total = |text: String| {
        text.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap().parse().unwrap()
    };
    Some(files.map_while(|file| std::fs::read_to_string(file).ok()).map(total).collect())
}
