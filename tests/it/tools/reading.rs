//! Reading, listing and searching: a result says what it left out.

use super::*;

#[test]
fn a_page_says_where_it_stands_in_any_agents_words() {
    let world = World::new();
    world.write("long", (1..=5000).map(|n| format!("line {n}\n")).collect::<String>());
    let session = world.session();
    let last_two = "4999\tline 4999\n5000\tline 5000\n[Lines 4999-5000 of 5000.]\n";
    for (name, arguments) in [
        ("Read", json!({"file_path": "long", "offset": "4999", "limit": 2})),
        ("read_file", json!({"path": "long", "start_line": 4999, "end_line": 6000})),
        ("read_file", json!({"file": "long", "start": -2})),
    ] {
        assert_eq!(succeeds(&world, &session, name, arguments), last_two);
    }
    assert_has(succeeds(&world, &session, "read_file", json!({"file": "long"})), " of 5000. Go on");
}

#[test]
fn a_notebook_is_read_and_searched_as_cells() {
    let world = World::new();
    let plot = json!({"output_type": "display_data", "data": {"image/png": "QUJD".repeat(20_000)}});
    let cell =
        |source, outputs| json!({"cell_type": "code", "source": [source], "outputs": outputs});
    let cells = [cell("plot()", json!([plot])), cell("NAME = \"a\"", json!([]))];
    world.write("n.ipynb", json!({"cells": cells, "nbformat": 4}).to_string());
    world.write("broken.ipynb", "<<<<<<< ours\n");
    let session = world.session();
    let read = |file| succeeds(&world, &session, "read_file", json!({"file": file}));
    assert!(read("n.ipynb").ends_with("not shown]\n5\t# %% [code] cell 2\n6\tNAME = \"a\"\n"));
    assert_eq!(read("broken.ipynb"), "1\t<<<<<<< ours\n");
    let found = succeeds(&world, &session, "search_files", json!({"term": "= \"a\""}));
    assert_eq!(found, "n.ipynb:6:NAME = \"a\"\n");
}

#[test]
fn a_pdf_gives_its_text_or_says_why_not() {
    let world = World::new();
    world.write("a.pdf", PDF);
    world.write("broken.pdf", &PDF[..60]);
    let session = world.session();
    let page = succeeds(&world, &session, "read_file", json!({"file": "a.pdf"}));
    assert_eq!(page, "1\t[Page 1 of 1]\n2\tFirst line\n3\tSecond\n");
    assert_eq!(
        succeeds(&world, &session, "Read", json!({"file_path": "a.pdf", "pages": "1-4"})),
        page
    );
    assert_has(
        fails(&world, &session, "Read", json!({"file_path": "a.pdf", "pages": "2"})),
        "no page 2",
    );
    let found =
        succeeds(&world, &session, "search_files", json!({"term": "second", "dir": "a.pdf"}));
    assert_eq!(found, "a.pdf:3:Second\n");
    assert_has(fails(&world, &session, "read_file", json!({"file": "broken.pdf"})), "damaged");
}

#[test]
fn a_search_gives_lines_names_or_counts() {
    let world = World::new();
    world.write("a.py", "def run():\r\n    Run()\r\n");
    world.write("src/b.py", "run\n");
    world.write("src/c.js", format!("{}run{}", "x".repeat(9000), "y".repeat(9000)));
    world.write("old.txt", b"un caf\xe9 tr\xe8s serr\xe9\n");
    let session = world.session();
    for (name, arguments, expected) in [
        ("search_files", json!({"glob": "*.py"}), "a.py\nsrc/b.py\n"),
        ("Glob", json!({"pattern": "**/*.js", "path": "src"}), "src/c.js\n"),
        ("search_files", json!({"term": "run", "output": "files"}), "a.py\nsrc/b.py\nsrc/c.js\n"),
        (
            "search_files",
            json!({"term": "run():\n    run"}),
            "a.py:1:def run():\na.py:2:    Run()\n",
        ),
        ("search_files", json!({"term": "café"}), "old.txt:1:un café très serré\n"),
        ("Grep", json!({"pattern": "^def|^x$", "-A": 1}), "a.py:1:def run():\na.py-2-    Run()\n"),
        (
            "Grep",
            json!({"pattern": "run", "type": "py", "output_mode": "count"}),
            "a.py:2\nsrc/b.py:1\n[3 matching lines in 2 files]\n",
        ),
    ] {
        assert_eq!(succeeds(&world, &session, name, arguments), expected);
    }
    let long = succeeds(&world, &session, "search_files", json!({"term": "run", "glob": "*.js"}));
    assert!(long.contains("xruny") && long.len() < 400, "{long}");
}

#[test]
fn a_search_that_is_cut_gives_the_first_by_name_and_the_totals() {
    let world = World::new();
    for number in 0..300 {
        world.write(format!("f{number:03}.py"), "import common_name\n".repeat(20));
    }
    let result = succeeds(&world, &world.session(), "search_files", json!({"term": "common"}));
    let (lines, note) = result.trim_end().rsplit_once('\n').unwrap();
    let shown = lines.lines().count();
    assert_has(
        note,
        format!("first {shown} matching lines by name, of 6000 matching lines in 300 files"),
    );
    for (index, line) in lines.lines().enumerate() {
        assert_eq!(line, format!("f{:03}.py:{}:import common_name", index / 20, index % 20 + 1));
    }
}

#[test]
fn context_lines_do_not_count_among_the_matches_that_a_cut_search_shows() {
    let world = World::new();
    world.write("a.txt", "before\nneedle\nafter\n".repeat(9));
    let query = json!({"term": "needle", "context": 1, "head_limit": 7});
    let result = succeeds(&world, &world.session(), "search_files", query);
    assert_has(result, "first 2 matching lines by name, of 9 matching lines in 1 file.");
}

#[test]
fn a_searched_file_outside_the_project_is_named_once() {
    let world = World::new();
    world.write("~/log.txt", "FAIL a\nok\nFAIL b\n");
    let path = world.abs("~/log.txt");
    let query = json!({"term": "FAIL", "dir": path});
    let result = succeeds(&world, &world.session(), "search_files", query);
    assert_eq!(result, format!("In {path}:\n1:FAIL a\n3:FAIL b\n"));
}

#[test]
fn a_match_is_found_on_either_side_of_the_size_at_which_files_are_streamed() {
    let world = World::new();
    let session = world.session();
    for lines in [32_760, 32_764, 32_765, 32_767, 32_768, 100_000] {
        let text = "a\n".repeat(lines) + "needle!\n";
        let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
        world.write("a.txt", &text);
        world.write("b.txt", utf16.collect::<Vec<_>>());
        let result = succeeds(&world, &session, "search_files", json!({"term": "needle"}));
        assert_eq!(result, format!("a.txt:{0}:needle!\nb.txt:{0}:needle!\n", lines + 1));
    }
}

#[test]
fn one_name_stands_for_a_folders_skipped_files_of_one_kind() {
    let world = World::new();
    for file in ["art/a.png", "art/b.png", "art/c.png", "art/d.ico"] {
        world.write(file, "\0");
    }
    let result = succeeds(&world, &world.session(), "search_files", json!({"term": "needle"}));
    assert_has(result, "binary: art/a.png, art/d.ico and 2 more]");
}

#[test]
fn what_is_skipped_is_said_and_is_searched_when_it_is_named() {
    let world = World::new();
    for file in ["src/a.rs", "out/b.rs", "scripts/c.py", "node_modules/d/e.js", "f.log", ".env"] {
        world.write(file, "needle\n");
    }
    world.write("blob", b"needle\0");
    world.write(".gitignore", "out/\nscripts/*\n*.log\n");
    world.sh("ln -s src/a.rs link");
    let session = world.session();
    let ignored =
        "[Skipped, unless named in dir: ignored: node_modules/, out/, f.log, scripts/c.py";
    assert_eq!(
        succeeds(&world, &session, "search_files", json!({"term": "needle"})),
        format!(
            "src/a.rs:1:needle\n{ignored}; links: link; needing permission: 1; binary: blob]\n"
        )
    );
    assert_eq!(
        succeeds(&world, &session, "list_directory", json!({})),
        format!(
            ".gitignore\nblob\nlink (a link)\nscripts/\nsrc/\nsrc/a.rs\n{ignored}; needing permission: 1]\n"
        )
    );
    for (key, value, found) in [
        ("dir", "scripts", "scripts/c.py"),
        ("dir", "out", "out/b.rs"),
        ("dir", "blob", "blob"),
        ("dir", "link", "src/a.rs"),
        ("dir", ".env", ".env"),
        ("glob", "*.log", "f.log"),
        ("glob", "node_modules/**/*.js", "node_modules/d/e.js"),
    ] {
        let result =
            succeeds(&world, &session, "search_files", json!({"term": "needle", key: value}));
        assert!(result.starts_with(&format!("{found}:1:needle")), "{value}: {result}");
    }
    assert_eq!(succeeds(&world, &session, "list_directory", json!({"dir": "scripts"})), "c.py\n");
    let shallow = succeeds(&world, &session, "list_directory", json!({"max_depth": 1}));
    assert_has(shallow, "src/\n[This is the tree to depth 1.");
}

#[test]
fn globs_and_options_narrow_a_search() {
    let world = World::new();
    for file in ["src/a.rs", "src/b.md", ".github/c.yml"] {
        world.write(file, "first\r\nThe Needle(1)\r\n");
    }
    let session = world.session();
    let hit = |file| format!("{file}:2:The Needle(1)\n");
    for (arguments, expected) in [
        (json!({"term": "needle("}), hit(".github/c.yml") + &hit("src/a.rs") + &hit("src/b.md")),
        (json!({"term": r"\(\d\)$", "regex": "true", "glob": "*.{rs,log}"}), hit("src/a.rs")),
        (json!({"term": "needle", "dir": "src", "glob": "!*.rs"}), hit("src/b.md")),
        (json!({"term": "needle", "dir": "src", "glob": "src/*.md"}), hit("src/b.md")),
        (
            json!({"term": "needle", "dir": "src/a.rs", "context": 1}),
            format!("src/a.rs-1-first\n{}", hit("src/a.rs")),
        ),
        (json!({"term": "needle", "case_sensitive": true}), "No matches.".into()),
    ] {
        assert_eq!(succeeds(&world, &session, "search_files", arguments), expected);
    }
}
