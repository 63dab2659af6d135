//! What is known of each program, read from the files in `programs/`, whose README gives the format.

use std::{collections::HashMap, sync::LazyLock};

use super::program::Program;

const FILES: [&str; 7] = [
    include_str!("programs/files.txt"),
    include_str!("programs/shell.txt"),
    include_str!("programs/git.txt"),
    include_str!("programs/languages.txt"),
    include_str!("programs/system.txt"),
    include_str!("programs/network.txt"),
    include_str!("programs/services.txt"),
];

static TABLE: LazyLock<Table> = LazyLock::new(Table::read);

#[derive(Default)]
struct Table {
    programs: Vec<Program>,
    by_name: HashMap<&'static str, usize>,
}

impl Table {
    fn read() -> Self {
        let mut table = Self::default();
        let lines = FILES.iter().flat_map(|file| file.lines());
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(names) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                for name in names.split_whitespace() {
                    let earlier = table.by_name.insert(name, table.programs.len());
                    debug_assert!(earlier.is_none(), "`{name}` has two sections");
                }
                table.programs.push(Program::default());
            } else if let Some(program) = table.programs.last_mut() {
                program.add_line(line);
            }
        }
        table
    }
}

/// Finds the section for the program called `name`. `python3.12` and `mkfs.ext4` find `python` and `mkfs`.
pub fn lookup(name: &str) -> Option<&'static Program> {
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let family = name.split_once('.').map(|(family, _)| format!("{family}.*")).unwrap_or_default();
    let names = [name, unversioned, &family];
    TABLE.programs.get(*names.iter().find_map(|&name| TABLE.by_name.get(name))?)
}

/// Returns the section for programs that have none.
pub fn unlisted() -> &'static Program {
    lookup("*").expect("the table has this section")
}
