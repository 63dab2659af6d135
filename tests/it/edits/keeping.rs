//! An edit keeps all that belongs to a file, and never writes a mask.

use std::os::unix::fs::MetadataExt;

use crate::support::*;
use crate::tools::{fails, patch, succeeds};

const KEY: &str = "sk-0123456789abcdefghij";

#[test]
fn every_name_of_a_file_shows_the_edit() {
    let world = World::new();
    world.write("a.conf", "old\n");
    world.sh("ln a.conf b.conf");
    let session = world.session();
    for (search, replace) in [("old", "much longer"), ("much longer", "x")] {
        succeeds(&world, &session, "patch_file", patch("a.conf", search, replace));
        assert_eq!(world.read("b.conf"), format!("{replace}\n"));
    }
    assert_eq!(world.path("a.conf").metadata().unwrap().nlink(), 2);
    assert_eq!(world.sh("ls -A"), "a.conf\nb.conf\n");
}

#[test]
#[cfg(target_os = "linux")]
fn an_edit_keeps_the_owner_the_access_list_and_extended_attributes() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};

    // The kernel's form of "user::rw- user:4321:r-- group::r-- mask::r-- other::---".
    let entries = [
        (1u16, 6u16, u32::MAX),
        (2, 4, 4321),
        (4, 4, u32::MAX),
        (16, 4, u32::MAX),
        (32, 0, u32::MAX),
    ];
    let mut access_list = 2u32.to_le_bytes().to_vec();
    for (tag, permissions, id) in entries {
        access_list.extend(
            [&tag.to_le_bytes()[..], &permissions.to_le_bytes(), &id.to_le_bytes()].concat(),
        );
    }
    let world = World::new();
    let listed = world.write("dir/listed", "old\n");
    let plain = world.write("dir/plain", "old\n");
    setxattr(&listed, "user.origin", b"download", XattrFlags::empty()).unwrap();
    setxattr(&listed, "system.posix_acl_access", &access_list, XattrFlags::empty()).unwrap();
    setxattr(world.path("dir"), "system.posix_acl_default", &access_list, XattrFlags::empty())
        .unwrap();
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(&listed, Some(1234), Some(1234)).unwrap();
    }
    let belongings = |path: &std::path::PathBuf| {
        let attributes = ["user.origin", "system.posix_acl_access"].map(|name| {
            let mut value = [0u8; 100];
            getxattr(path, name, &mut value[..]).ok().map(|length| value[..length].to_vec())
        });
        let metadata = path.metadata().unwrap();
        (attributes, metadata.uid(), metadata.gid(), metadata.mode())
    };
    let session = world.session();
    for path in [listed, plain] {
        let before = belongings(&path);
        succeeds(&world, &session, "patch_file", patch(path.to_str().unwrap(), "old", "new"));
        assert_eq!((world.read(&path), belongings(&path)), ("new\n".into(), before));
    }
}

#[test]
fn a_write_that_finds_no_room_leaves_the_old_content_and_no_litter() {
    let world = World::new();
    world.write("alone", "old\n");
    world.write("linked", "old\n");
    world.sh("ln linked twin");
    // A limit on the size of files stands in for a full disk, which would need a mount.
    let mut limited = world.program("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 100; exec \"$0\" acp"]).arg(World::binary());
    let agent = world.start_command(limited);
    agent.call("initialize", json!({"protocolVersion": 1}));
    let session = agent.session();
    for file in ["alone", "linked"] {
        fails(&world, &session, "patch_file", patch(file, "old", &"new ".repeat(30_000)));
        assert_eq!(world.read(file), "old\n");
    }
    assert_eq!(world.sh("ls -A"), "alone\nlinked\ntwin\n");
}

#[test]
fn a_legacy_encoding_is_named_and_never_mixed_with_another() {
    let world = World::new();
    let in_gbk = |text: &str| encoding_rs::GBK.encode(text).0.into_owned();
    world.write("add.c", in_gbk("// 计算两个数的和并且返回结果\nint add;\n"));
    let session = world.session();
    let page = succeeds(&world, &session, "read_file", json!({"file": "add.c"}));
    assert_has(&page, "计算两个数的和");
    assert_has(&page, "not UTF-8. It is shown as GBK");
    assert_has(
        fails(&world, &session, "patch_file", patch("add.c", "add", "한")),
        "cannot hold `한`",
    );
    succeeds(&world, &session, "patch_file", patch("add.c", "的和", "的差"));
    assert_eq!(world.bytes("add.c"), in_gbk("// 计算两个数的差并且返回结果\nint add;\n"));
}

#[test]
fn a_stray_byte_stays_and_the_rest_of_its_file_is_still_utf8() {
    let world = World::new();
    let notes = |word: &str| [word.as_bytes(), b" it\x92s\n"].concat();
    world.write("notes", notes("Привет"));
    let session = world.session();
    assert_has(succeeds(&world, &session, "read_file", json!({"file": "notes"})), "stray bytes");
    succeeds(&world, &session, "patch_file", patch("notes", "Привет", "Пока"));
    assert_eq!(world.bytes("notes"), notes("Пока"));
}

#[test]
fn a_short_file_that_may_be_in_another_encoding_gets_only_ascii() {
    let world = World::new();
    let gbk = |code: &str| [b"// \xd7\xb4\xcc\xac\xc2\xeb\n", code.as_bytes()].concat();
    world.write("a.c", gbk("int a;"));
    let session = world.session();
    assert_has(
        fails(&world, &session, "patch_file", patch("a.c", "a;", "a; // 错误")),
        "Nothing was written",
    );
    succeeds(&world, &session, "patch_file", patch("a.c", "a;", "b;"));
    assert_eq!(world.bytes("a.c"), gbk("int b;"));
}

#[test]
fn a_command_with_a_mask_is_refused_after_a_reload_too() {
    let world = World::new().env("SHOP_API_KEY", KEY);
    world.write("c.txt", KEY);
    let session = world.session();
    succeeds(&world, &session, "read_file", json!({"file": "c.txt"}));
    let (loaded, _) = world.agent().load(&session.id);
    fails(&world, &loaded, "run_command", json!({"cmd": "echo '[REDACTED]' > c.txt"}));
    assert_eq!(world.read("c.txt"), KEY);
}

#[test]
fn a_placeholder_key_is_ordinary_text() {
    let world = World::new().env("OPENAI_API_KEY", "lm-studio").env("SHOP_API_KEY", KEY);
    world.write(".env", "MAPS_API_KEY=your_api_key_here\n");
    world.write("a.py", format!("lm-studio your_api_key_here {KEY}\n"));
    let page = succeeds(&world, &world.session(), "read_file", json!({"file": "a.py"}));
    assert_has(page, "lm-studio your_api_key_here [REDACTED]");
}

#[test]
fn a_mask_is_written_into_no_file_also_after_a_restart() {
    let world = World::new().env("SHOP_API_KEY", KEY);
    world.write("app.toml", format!("key = '{KEY}'\n"));
    world.write("other.txt", "key\n");
    let agent = world.agent();
    let session = agent.session();
    succeeds(&world, &session, "read_file", json!({"file": "app.toml"}));
    let copy = json!({"file": "copy.toml", "content": "key = '[REDACTED]'\n"});
    assert_has(fails(&world, &session, "write_file", copy.clone()), "how you see a secret");
    fails(&world, &session, "patch_file", patch("other.txt", "key", "[REDACTED]"));
    fails(&world, &session, "run_command", json!({"cmd": "echo '[REDACTED]' > other.txt"}));

    let id = session.id.clone();
    agent.quit();
    fails(&world, &world.agent().load(&id).0, "write_file", copy);
    assert!(!world.exists("copy.toml") && world.read("other.txt") == "key\n");
}

#[test]
fn the_word_of_the_mask_may_be_written_where_nothing_was_masked() {
    let world = World::new();
    world.write("mask.py", "MASK = '[REDACTED]'\n");
    let session = world.session();
    succeeds(&world, &session, "read_file", json!({"file": "mask.py"}));
    succeeds(&world, &session, "write_file", json!({"file": "test.txt", "content": "[REDACTED]"}));
}
