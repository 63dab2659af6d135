//! A real Secret Service: gnome-keyring on a private bus.

use std::process::Stdio;

use crate::support::*;

const KEY: &str = "sk-keychain-0123456789";

fn daemon(world: &World, line: &str) -> Process {
    let mut shell = world.program("sh");
    shell.args(["-c", line]).stdin(Stdio::null()).stdout(Stdio::null());
    Process::spawn(shell)
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn a_login_round_trips_through_the_keychain_and_a_locked_one_is_explained() {
    let world = World::bare();
    world.set_env("ANTHROPIC_BASE_URL", world.model.url(""));
    world
        .set_env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}/tmp/bus", world.root.display()));
    let _bus = daemon(&world, "exec dbus-daemon --session --address=$DBUS_SESSION_BUS_ADDRESS");
    eventually("the bus listens", || world.root.join("tmp/bus").exists());
    world.write("~/password", "test");
    let _keyring = daemon(&world, "exec gnome-keyring-daemon -f --unlock -c secrets < ~/password");
    let bus = |call: &str| world.sh(&format!("dbus-send --print-reply --dest={call} || true"));
    let owned =
        "org.freedesktop.DBus / org.freedesktop.DBus.NameHasOwner string:org.freedesktop.secrets";
    eventually("the keyring is on the bus", || bus(owned).contains("true"));
    let stored = || world.sh("secret-tool lookup service chatcli-acp username CLAUDEAI || true");
    let log_in = || world.run_with_input(&["auth", "login", "claudeai"], KEY).ok();

    assert_has(log_in(), "in the OS keychain");
    assert_eq!(stored().trim(), KEY);
    world.model.script([say("Hi.")]);
    let session = world.session();
    assert_eq!(session.ask("Hello"), "Hi.");
    assert_eq!(world.model.last().http.header("x-api-key"), Some(KEY));
    session.quit();
    for file in world.files("~/.chatcli") {
        assert_lacks(world.read(file), KEY);
    }
    assert_has(world.run(&["doctor", "--offline"]).ok(), "the OS keychain answers");
    assert_has(world.run(&["auth", "logout", "anthropic"]).ok(), "Removed");
    assert_eq!(stored(), "");

    log_in();
    bus("org.freedesktop.secrets /org/freedesktop/secrets org.freedesktop.Secret.Service.Lock \
         array:objpath:/org/freedesktop/secrets/collection/login");
    world.set_env("CHATCLI_KEYCHAIN_TIMEOUT", "2s");
    assert_has(&world.session().prompt("Hello").error().message, "Unlock it");
}
