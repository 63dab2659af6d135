//! Reading, finding and changing files on disk.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

#[test]
fn a_patch_changes_only_what_it_names() {
    let cases: [(&[u8], &str, &str, &[u8]); 23] = [
        (b"\xef\xbb\xbfa\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"\xef\xbb\xbfx\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\nc\nd", "a\nb", "x\ny", b"x\r\ny\r\nc\nd"),
        (b"a\r\nb\n", "a", "x\ny", b"x\r\ny\r\nb\n"),
        (b"a\r\nb\r\nc\n", "\nb", "", b"a\r\nc\n"),
        (b"x = f(a,\r\n b); y\r\nc\n", "f(a,\n b)", "g(\n)", b"x = g(\r\n); y\r\nc\n"),
        (b"a\r\nb\na\nb\n", "a\nb", "x", b""),
        (b"a\r\nb\n", "a\r\n", "a\n", b"a\nb\n"),
        (b"\xfe\xff\0a\0\r\0\n\0b", "a\nb", "b\n\u{e9}", b"\xfe\xff\0b\0\r\0\n\0\xe9"),
        (b"a\n\tb", "  b", "  c\n", b"a\n\tc"),
        (b"\x93old\x94 \x81\n", "“old”", "€", b"\x80 \x81\n"),
        (b"\xa9 2020\nold\n", "old", "new", b"\xa9 2020\nnew\n"),
        (b"\xff\xfea\0\n\0b\0", "b", "c", b"\xff\xfea\0\n\0c\0"),
        (b"keep\ndrop\n", "drop\n", "", b"keep\n"),
        (b"if a:\n    b\n    drop\nc\n", "  drop\n", "", b"if a:\n    b\nc\n"),
        (b"\tdrop\r\nc\r\n", "drop\n", "", b"c\r\n"),
        (b"    x\n    y\n", "x\ny", "if q:\n\tx\ny", b"    if q:\n        x\n    y\n"),
        (
            b"\t/*\n\t */\n\tx\n",
            "    /*\n     */\n    x",
            "    /*\n     */\n    if q\n        x",
            b"\t/*\n\t */\n\tif q\n\t\tx\n",
        ),
        (b"a &amp; b", "a", "-", b""),
        (
            b"f() {\n\tif x {\n\t\ty()\n\t}\n}\n",
            "    if x {\n        y()\n    }",
            "    if x {\n        if z {\n            y()\n        }\n    }",
            b"f() {\n\tif x {\n\t\tif z {\n\t\t\ty()\n\t\t}\n\t}\n}\n",
        ),
        (b"all:\n\tcc a.c\n", "  cc a.c", "  cc a.c\n  strip a", b"all:\n\tcc a.c\n\tstrip a\n"),
        (b"def f():\n    a\n    b\n", "a\nb", "if a:\n    b", b"def f():\n    if a:\n        b\n"),
        (b"\tx\n\ty\n\tx\n", "  x", "  z", b""),
        (b"\xa9 old\n", "old", "\u{65b0}", b""),
    ];
    let world = World::new();
    let session = world.session();
    for (before, search, replace, after) in cases {
        world.write("file", before);
        let (shown, result) =
            use_tool(&world, &session, "patch_file", patch("file", search, replace));
        let (status, after) =
            if after.is_empty() { ("failed", before) } else { ("completed", after) };
        let now = world.bytes("file").escape_ascii().to_string();
        assert_eq!((&*shown.status, now), (status, after.escape_ascii().to_string()), "{result}");
    }
    world.write("file", "a\r\na a\na");
    let all = json!({"file": "file", "search": "a", "replace": "x\ny", "all": true});
    assert_has(succeeds(&world, &session, "patch_file", all), "in 4 places");
    assert_eq!(world.read("file"), "x\r\ny\r\nx\ny x\ny\nx\ny");
}

#[test]
fn an_edit_shows_its_diff_and_line_and_keeps_links_and_modes() {
    let world = World::new();
    world.write_executable("bin/run.sh", "#!/bin/sh\n\necho old\n");
    world.sh("ln -s bin/run.sh link");
    let session = world.session();
    let (shown, _) = use_tool(&world, &session, "patch_file", patch("link", "old", "new"));
    assert_eq!(shown.title, "Patching: bin/run.sh");
    assert_eq!(shown.json["locations"], json!([{"path": world.abs("bin/run.sh"), "line": 3}]));
    assert_eq!(shown.diff().unwrap()["oldText"], "#!/bin/sh\n\necho old\n");
    assert_eq!((world.sh("./link"), world.mode("bin/run.sh")), ("new\n".into(), 0o755));

    succeeds(&world, &session, "move_file", json!({"file": "link", "dest": "deep/er/"}));
    assert!(world.path("deep/er/link").is_symlink());
    succeeds(&world, &session, "delete_file", json!({"file": "deep/er/link"}));
    assert!(!world.path("deep/er/link").is_symlink() && world.exists("bin/run.sh"));

    world.write("big", format!("{0}needle\n{0}", "é filler\n".repeat(50_000)));
    let (shown, _) = use_tool(&world, &session, "patch_file", patch("big", "needle", "pin"));
    let around = "é filler\n".repeat(3);
    assert_eq!(shown.diff().unwrap()["newText"], format!("{around}pin\n{around}"));
}

#[test]
fn a_whole_write_never_loses_the_users_change() {
    let world = World::new();
    world.write("a.txt", "one\n");
    let (session, write) = (world.session(), json!({"file": "a.txt", "content": "mine\n"}));
    succeeds(&world, &session, "read_file", json!({"file": "a.txt"}));
    world.write("a.txt", "one\nuser\n");
    succeeds(&world, &session, "patch_file", patch("a.txt", "one", "two"));
    assert_has(fails(&world, &session, "write_file", write.clone()), "Read it again");
    assert_eq!(world.read("a.txt"), "two\nuser\n");

    succeeds(&world, &session, "read_file", json!({"file": "a.txt"}));
    succeeds(&world, &session, "write_file", write.clone());
    let path = world.path("a.txt");
    session.on_permission(move |_| {
        std::fs::write(&path, "typed during the dialog\n").unwrap();
        Answer::choose("allow-once")
    });
    fails(&world, &session, "write_file", write);
    assert_eq!(world.read("a.txt"), "typed during the dialog\n");
}

#[test]
fn a_masked_secret_is_not_written_back() {
    let world = World::new().env("SHOP_API_KEY", "sk-0123456789abcdefghij");
    world.write("app.toml", "key = 'sk-0123456789abcdefghij'\nport = 1\n");
    let session = world.session();
    assert_has(succeeds(&world, &session, "read_file", json!({"file": "app.toml"})), "[REDACTED]");
    let write = json!({"file": "app.toml", "content": "key = '[REDACTED]'\nport = 2\n"});
    assert_has(fails(&world, &session, "write_file", write), "Patch only");
    succeeds(&world, &session, "patch_file", patch("app.toml", "port = 1", "port = 2"));
    assert_eq!(world.read("app.toml"), "key = 'sk-0123456789abcdefghij'\nport = 2\n");
    assert_lacks(session.ask("/diff"), "sk-0123");
}

#[test]
fn a_failing_patch_shows_nothing_of_a_file_that_needs_permission() {
    let world = World::new();
    let session = world.session();
    session.choose("reject-once");
    for file in [".env", "~/notes"] {
        world.write(file, "DOOR=hunter2\n");
        let result = fails(&world, &session, "patch_file", patch(file, "DOOR=x", "y"));
        assert_lacks(result, "hunter2");
    }
}

#[test]
fn a_long_file_is_read_in_pages() {
    let world = World::new();
    world.write("long", (1..=5000).map(|n| format!("行 {n}\n")).collect::<String>());
    world.write("wide", "語".repeat(100_000));
    let session = world.session();
    let read = |arguments| succeeds(&world, &session, "read_file", arguments);
    assert_eq!(
        read(json!({"file": "long", "start": "7", "end": 8.0})),
        "7\t行 7\n8\t行 8\n[Lines 7-8 of 5000.]\n"
    );
    let page = read(json!({"file": "long", "start": null, "end": -1}));
    let (last, note) = page.trim_end().rsplit_once('\n').unwrap();
    assert_has(note, format!("start={}", last.lines().count() + 1));
    assert_has(read(json!({"file": "wide"})), "語\n[Line 1 is cut");
}

#[test]
fn each_ignore_file_holds_below_its_own_folder_from_wherever_a_search_starts() {
    let world = World::new();
    world.sh("git init -q; git init -q parts/nested; echo '*.tmp' > .git/info/exclude");
    world.write(".gitignore", "*.log\n/parts/p1/deep/a.rs\n");
    world.write("parts/p2/.gitignore", "\u{feff}!*.log\r\n");
    world.write("parts/p3/.gitignore", "deep/\n");
    world.write("parts/p4/.ignore", "a.rs\n");
    // There are enough folders for several threads to share them.
    let parts = (0..12).map(|number| format!("p{number}")).chain(["nested".to_owned()]);
    let mut expected = Vec::new();
    for part in parts {
        let shown: &[&str] = match part.as_str() {
            "p1" | "p3" | "p4" => &[],
            "p2" => &["a.rs", "b.log"],
            "nested" => &["a.rs", "b.log", "c.tmp"],
            _ => &["a.rs"],
        };
        for name in ["a.rs", "b.log", "c.tmp"] {
            world.write(format!("parts/{part}/deep/{name}"), "needle\n");
        }
        expected.extend(shown.iter().map(|name| format!("parts/{part}/deep/{name}")));
    }
    expected.sort();
    let session = world.session();
    for dir in [".", "parts"] {
        let query = json!({"term": "needle", "output": "files", "dir": dir});
        let result = succeeds(&world, &session, "search_files", query);
        let (found, note) = result.trim_end().rsplit_once('\n').unwrap();
        assert_eq!(found, expected.join("\n"), "from {dir}");
        assert_has(note, "ignored: parts/p3/deep/, ");
    }
}

#[test]
fn an_ignore_file_above_the_repository_hides_nothing() {
    let world = World::new();
    world.write(".gitignore", "*\n");
    world.write("inner/a.txt", "needle\n");
    world.sh("git init -q inner");
    let session = world.agent().session_in("inner");
    assert_eq!(succeeds(&world, &session, "list_directory", json!({})), "a.txt\n");
    assert_has(succeeds(&world, &session, "search_files", json!({"term": "needle"})), "a.txt:1");
    assert_has(&world.model.last().system, "Files: a.txt\n");
    session.ask("/context create all .");
    assert_has(session.ask("/context show all"), "a.txt");
}

#[test]
fn only_a_sound_image_reaches_the_model() {
    let world = World::with(&wire::Messages);
    let png = BASE64_STANDARD.decode(PNG).unwrap();
    world.write("dot.png", &png);
    world.write("cut.png", &png[..45]);
    world.write("huge.png", [png.clone(), vec![0; 6 << 20]].concat());
    let session = world.session();
    assert_has(fails(&world, &session, "read_file", json!({"file": "cut.png"})), "corrupt");
    assert_has(fails(&world, &session, "read_file", json!({"file": "huge.png"})), "limit");
    assert_lacks(world.model.last().body.to_string(), &PNG[..20]);
    succeeds(&world, &session, "read_file", json!({"file": "dot.png"}));
    assert_has(world.model.last().body.to_string(), PNG);
}

#[test]
fn no_bad_image_in_a_prompt_spoils_the_session() {
    let world = World::with(&wire::Messages);
    let session = world.session();
    let prompt = |data: &str| {
        let image = json!({"type": "image", "mimeType": "image/jpeg", "data": data});
        session.prompt_blocks(json!([{"type": "text", "text": "Look"}, image]))
    };
    for (data, cause) in
        [("!!", "base64"), (&PNG[..60], "corrupt"), (&"A".repeat(8 << 20), "too large")]
    {
        assert_has(&prompt(data).error().message, cause);
    }
    world.model.script([fail(400, "Could not process image"), say("I cannot see it.")]);
    assert_eq!(prompt(PNG).stop(), "end_turn");
    assert_has(world.model.request(0).body.to_string(), "image/png");
    assert_lacks(world.model.last().body.to_string(), PNG);
}

#[test]
fn the_nearest_text_holds_the_quote_rather_than_resembles_it() {
    let world = World::new();
    world.write(
        "a.txt",
        "elif isinstance(data, _SupportsRead):\n    return data\n\
         elif isinstance(fp, _SupportsRead):  # type: ignore[reportUnnecessaryIsInstance]  # defensive check for untyped callers\n    fdata = fp.read()\n\
         fn ascii() {\n.stdout(\"unsigned char ascii[] = { 0x32, 0x33 }; unsigned int ascii_len = 4;\");\n",
    );
    let session = world.session();
    let quote = "elif isinstance(fp, _SupportsRead):\n    fdata = fp.read()";
    let result = fails(&world, &session, "patch_file", patch("a.txt", quote, "x"));
    assert_has(result, "nearest text is:\n3\t");
    let input = "*** Begin Patch\n*** Update File: a.txt\n@@\n-ascii_len = 4;\n+ascii_len = 2;\n*** End Patch";
    let result = fails(&world, &session, "apply_patch", json!({"input": input}));
    assert_has(result, "nearest text is:\n6\t");
}
