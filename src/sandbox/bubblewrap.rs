//! Spells a layout as the arguments of `bwrap`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::layout::{Access, Layout};
use crate::sys::fs::Scratch;

/// NixOS keeps its programs here, in a folder that otherwise holds sockets and secrets.
const NEEDED_FROM_RUN: [&str; 3] = ["/run/current-system", "/run/wrappers", "/run/opengl-driver"];

/// Makes the `bwrap` that creates the shared namespaces, with a private layer over each cache. It
/// confines nothing yet. This blocks.
pub fn for_shared_namespaces(
    program: &Path,
    layered: &[PathBuf],
    scratch: &Scratch,
) -> io::Result<Command> {
    let mut bwrap = Command::new(program);
    bwrap.args(["--unshare-user", "--unshare-net", "--cap-drop", "ALL", "--dev-bind", "/", "/"]);
    for (number, cache) in layered.iter().enumerate() {
        let changes = scratch.folder(&format!("layers/{number}/changes"))?;
        let work = scratch.folder(&format!("layers/{number}/work"))?;
        bwrap.arg("--overlay-src").arg(cache).arg("--overlay").args([&changes, &work, cache]);
    }
    Ok(bwrap)
}

/// Makes the `bwrap` for one command, which is to follow as further arguments. `temporary` takes
/// the place of the system's temporary folders. This blocks.
///
/// There is no `--die-with-parent`, since a server that the command leaves running must outlive
/// it, and no `--new-session`, since every child gets a session of its own, and ends with that.
pub fn for_command(program: &Path, layout: &Layout, temporary: &Path, dir: &Path) -> Command {
    let replaced = shared_temporary_folders(layout);
    let layout = with_system_folders(layout, &replaced);
    let mut bwrap = Command::new(program);
    bwrap.args(["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]);
    bwrap.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
    let mut emptied = Vec::new();
    for (path, access) in layout.effective() {
        match access {
            Access::Hidden if replaced.contains(&path) => {
                bwrap.arg("--bind").args([temporary, &path])
            }
            Access::Hidden if path.is_dir() => {
                emptied.push(path.clone());
                bwrap.arg("--tmpfs").arg(&path)
            }
            // A device cannot be opened on such a mount, so a reader is refused and not misled.
            Access::Hidden => bwrap.args(["--ro-bind", "/dev/null"]).arg(&path),
            Access::Writable => bwrap.arg("--bind").args([&path, &path]),
            Access::Readable | Access::Protected => bwrap.arg("--ro-bind").args([&path, &path]),
        };
    }
    // These had to stay writable while mount points were made in them.
    for folder in emptied {
        bwrap.arg("--remount-ro").arg(folder);
    }
    bwrap.arg("--chdir").arg(dir).arg("--");
    bwrap
}

/// Lists the temporary folders that all programs share, but for one that is the user's project.
pub fn shared_temporary_folders(layout: &Layout) -> Vec<PathBuf> {
    let folders = ["/tmp".into(), "/var/tmp".into(), std::env::temp_dir()];
    let real = folders.into_iter().filter_map(|folder: PathBuf| folder.canonicalize().ok());
    real.filter(|folder| layout.access(folder) != Access::Writable).collect()
}

fn with_system_folders(layout: &Layout, replaced: &[PathBuf]) -> Layout {
    let mut whole = layout.clone();
    for folder in replaced {
        whole.add(folder, Access::Hidden);
        // A mount point in the private folder could be swapped for a link by the command. It
        // cannot if the topmost folder on the way is a mount itself.
        for kept in layout.paths(Access::Readable).chain(layout.paths(Access::Writable)) {
            if let Some(top) = kept.ancestors().find(|above| above.parent() == Some(folder)) {
                whole.add(top, Access::Readable);
            }
        }
    }
    if Path::new("/run").is_dir() {
        whole.add("/run", Access::Hidden);
    }
    for needed in NEEDED_FROM_RUN.into_iter().filter(|path| Path::new(path).exists()) {
        whole.add(needed, Access::Readable);
    }
    for socket in bound_sockets() {
        whole.add(socket, Access::Hidden);
    }
    for folder in layout.folders_to_pin() {
        whole.add(folder, Access::Writable);
    }
    whole
}

/// A read-only mount does not keep a command from connecting to a socket, so each must be covered.
/// Those of confined commands are in another network namespace, and so are not listed.
fn bound_sockets() -> Vec<PathBuf> {
    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut paths: Vec<_> =
        table.lines().filter_map(|row| Some(&row[row.find(" /")? + 1..])).collect();
    paths.sort_unstable();
    paths.dedup();
    let real = paths.into_iter().filter_map(|path| Path::new(path).canonicalize().ok());
    real.filter(|path| !path.starts_with("/dev") && !path.is_dir() && !path.is_file()).collect()
}
