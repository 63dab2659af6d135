//! A real Secret Service: gnome-keyring on a private bus.

use std::process::Stdio;

use crate::support::*;

const KEY: &str = "sk-keychain-0123456789";

/// A bus and an unlocked Secret Service of this world's own.
pub fn start(world: &World) -> [Process; 2] {
    let address = format!("unix:path={}", world.root.join("bus").display());
    world.set_env("DBUS_SESSION_BUS_ADDRESS", &address);
    let daemon = |line: &str| {
        let mut command = world.program("sh");
        command.args(["-c", line]).stdout(Stdio::null());
        Process::spawn(command)
    };
    let bus = daemon(&format!("exec dbus-daemon --session --nofork --address={address}"));
    eventually("the bus", || world.root.join("bus").exists());
    world.write("password", "test");
    let keyring =
        daemon("exec gnome-keyring-daemon --foreground --unlock --components=secrets <password");
    let ask = "dbus-send --session --print-reply --dest=org.freedesktop.DBus / \
               org.freedesktop.DBus.NameHasOwner string:org.freedesktop.secrets";
    eventually("the keychain", || world.sh(ask).contains("true"));
    [keyring, bus]
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn a_login_round_trips_through_the_keychain_and_a_locked_one_is_explained() {
    let world = World::bare();
    world.set_env("ANTHROPIC_BASE_URL", world.model.url(""));
    let _keychain = start(&world);
    let stored = || world.sh("secret-tool lookup service chatcli-acp username CLAUDEAI || true");
    let log_in = || world.run_with_input(&["auth", "login", "claudeai", "--offline"], KEY).ok();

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
    world.sh("dbus-send --print-reply --dest=org.freedesktop.secrets /org/freedesktop/secrets \
         org.freedesktop.Secret.Service.Lock array:objpath:/org/freedesktop/secrets/collection/login");
    world.set_env("CHATCLI_KEYCHAIN_TIMEOUT", "2s");
    assert_has(&world.session().prompt("Hello").error().message, "Unlock it");
}

#[test]
#[ignore = "needs dbus and gnome-keyring"]
fn a_keychain_that_was_not_there_at_first_is_tried_again() {
    let world = World::bare();
    world.set_env("ANTHROPIC_BASE_URL", world.model.url(""));
    let _keychain = start(&world);
    world.run_with_input(&["auth", "login", "claudeai", "--offline"], KEY).ok();
    world.sh("mv ../bus ../bus-away");
    let session = world.session();
    assert_has(&session.prompt("Hello").error().message, "no OS keychain");
    world.sh("mv ../bus-away ../bus");
    world.model.script([say("Hi.")]);
    session.ask("Hello");
    assert_eq!(world.model.last().http.header("x-api-key"), Some(KEY));
}
