//! An edit forgives a model's slips, and refuses what would lose text.

use crate::support::*;
use crate::tools::{fails, patch, succeeds};

#[test]
fn a_loose_match_shows_the_lines_that_resulted() {
    let world = World::new();
    world.write("a.txt", "top\n    one\n\n    two\n");
    let session = world.session();
    let result = succeeds(&world, &session, "patch_file", patch("a.txt", "one\ntwo", "one\n2"));
    assert_has(result, "check the result.\n1\ttop\n2\t    one\n3\t\n4\t    2");
    assert_eq!(
        succeeds(&world, &session, "patch_file", patch("a.txt", "top", "up")),
        "Patched a.txt."
    );
}

#[test]
fn a_loose_match_shows_nothing_of_a_file_that_needs_permission() {
    let world = World::new();
    world.write(".env", "DOOR=hunter2\nA=1 \nB=1\n");
    let result = succeeds(&world, &world.session(), "patch_file", patch(".env", "A=1\nB=1", "A=2"));
    assert_lacks(result, "hunter2");
}

#[test]
fn a_file_name_may_be_spelled_with_plain_spaces_and_marks() {
    let world = World::new();
    let real = "Ann’s/Shot 9.41\u{202f}AM.txt";
    world.write(real, "old\n");
    let session = world.session();
    succeeds(&world, &session, "patch_file", patch("Ann's/Shot 9.41 AM.txt", "old", "new"));
    assert_eq!(world.read(real), "new\n");
    world.write("Ann’s/Shot 9.41\u{a0}AM.txt", "another\n");
    let unsure = json!({"file": "Ann's/Shot 9.41 AM.txt"});
    assert_has(fails(&world, &session, "delete_file", unsure), "does not exist");
}

#[test]
fn a_whole_write_replaces_only_text_that_the_model_has_seen() {
    let world = World::new();
    let old = "the first line of the file\nthe second line of the file\n";
    world.write("a.txt", old);
    world.write("b.txt", old.to_uppercase());
    let session = world.session();
    let write = |file| json!({"file": file, "content": "new\n"});
    assert_has(fails(&world, &session, "write_file", write("a.txt")), "not read its 2 lines");
    succeeds(&world, &session, "read_file", json!({"file": "a.txt", "end": 1}));
    assert_has(fails(&world, &session, "write_file", write("a.txt")), "Read on from line 2");
    assert_eq!(world.read("a.txt"), old);
    succeeds(&world, &session, "read_file", json!({"file": "a.txt", "start": 2}));
    succeeds(&world, &session, "write_file", write("a.txt"));

    succeeds(&world, &session, "run_command", json!({"cmd": "cat b.txt"}));
    succeeds(&world, &session, "write_file", write("b.txt"));
}

#[test]
fn a_whole_write_may_not_leave_the_rest_unchanged() {
    let world = World::new();
    world.write("a.py", "a = 1\nb = 2\n");
    let session = world.session();
    succeeds(&world, &session, "read_file", json!({"file": "a.py"}));
    let lazy = json!({"file": "a.py", "content": "a = 3\n# ... the rest is unchanged\n"});
    assert_has(fails(&world, &session, "write_file", lazy), "would be lost");
    assert_eq!(world.read("a.py"), "a = 1\nb = 2\n");
}

#[test]
fn the_content_of_a_json_file_may_come_as_an_object() {
    let world = World::new();
    let write = json!({"file": "package.json", "content": {"name": "demo"}});
    succeeds(&world, &world.session(), "write_file", write);
    assert_eq!(world.read("package.json"), "{\n  \"name\": \"demo\"\n}\n");
}

#[test]
fn a_notebook_is_written_and_patched_as_cells() {
    let world = World::new();
    let session = world.session();
    let cells = "# %% [markdown]\nTitle\n# %% [code]\nprint(\"a\")\n";
    succeeds(&world, &session, "write_file", json!({"file": "n.ipynb", "content": cells}));
    succeeds(
        &world,
        &session,
        "patch_file",
        patch("n.ipynb", "print(\"a\")", "x = 1\nprint(\"b\")"),
    );
    let notebook = world.read_json("n.ipynb");
    assert_eq!(notebook["cells"][0]["cell_type"], "markdown");
    assert_eq!(notebook["cells"][1]["source"], json!(["x = 1\n", "print(\"b\")"]));
}

#[test]
fn a_failed_patch_shows_the_most_similar_lines_or_none() {
    let world = World::new();
    let long = "The completion script needs the completion package, so change the help of the \
                completion command to show how the default completion is installed.";
    let code = "fn total(items) {\n    log(items);\n    let sum = add(items);\n    round(sum)\n}";
    world.write("a.md", format!("{long}\n### Change the default directive\n{code}\n"));
    world.write("big", "the default line\n".repeat(100_000) + "the default directive\n");
    let session = world.session();
    for (file, search, ending) in [
        (
            "a.md",
            "### Change the default completion directive",
            "is:\n2\t### Change the default directive",
        ),
        (
            "a.md",
            "fn total(items) {\n    let sum = add(items);\n    round(sum)",
            "sum = add(items);",
        ),
        ("a.md", "the help option", "not found. Read the file again."),
        ("a.md", "?!", "not found. Read the file again."),
        ("big", "the default directive too", "is:\n100001\tthe default directive"),
    ] {
        let result = fails(&world, &session, "patch_file", patch(file, search, "x"));
        assert_has(&result, ending);
        assert_lacks(&result, "package");
    }
}
