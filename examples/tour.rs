//! Starts the real agent as an editor would, and has it fix a failing test in a temporary project.
//!
//! `cargo run --example tour` needs no key: the model's replies are scripted.
//! `cargo run --example tour -- --live` uses your own provider, and asks you before each action.

#[path = "../tests/support/mod.rs"]
mod support;

use std::io::{IsTerminal, Write};
use std::process::{Command, ExitCode};

use support::{Answer, Running, Value, World, array, call, json, say, string, think};

const TASK: &str =
    "The test fails (run it with `sh test.sh`). Find out why, fix the code and check.";

const CART: &str = "\
# total PRICE QUANTITY PERCENT_OFF, all in whole cents
total() {
    gross=$(($1 * $2))
    discount=$(($3 / 100 * gross))
    echo $((gross - discount))
}
";

const TEST: &str = r#"
. ./cart.sh
got=$(total 1250 4 10)
[ "$got" = 4500 ] || { echo "FAIL: 10% off 4 x 1250 should be 4500, got $got"; exit 1; }
echo "PASS: 10% off 4 x 1250 is 4500"
"#;

fn main() -> ExitCode {
    match std::env::args().nth(1).as_deref() {
        None => tour(false),
        Some("--live") => tour(true),
        // Cargo builds no binary for an example, so the tour starts itself as `chatcli`.
        Some(_) => chatcli::main(),
    }
}

fn tour(live: bool) -> ExitCode {
    let world = World::new();
    world.write("cart.sh", CART);
    world.write("test.sh", TEST);
    let mut agent =
        if live { Command::new(World::binary()) } else { world.program(World::binary()) };
    agent.arg("acp");
    if live {
        println!("The model is your own provider's.");
    } else {
        println!(
            "The agent, its tools and the protocol are real. The model is scripted; --live uses yours."
        );
        script_the_model(&world);
    }
    println!("Project: {}\n\n{} {TASK}", world.project.display(), paint(BOLD, "You:"));

    let session = world.start_command(agent).initialized(json!({})).session();
    session.on_permission(|_| Answer::Silence);
    let running = session.begin(TASK);
    watch(&running, live);
    let outcome = running.finish().outcome;
    session.quit();

    let fixed = world.program("sh").arg("test.sh").output().is_ok_and(|test| test.status.success());
    match outcome {
        Ok(result) => println!("\n\nThe turn ended with `{}`.", string(&result["stopReason"])),
        Err(error) => println!("\n\nThe turn failed: {}", error.message),
    }
    println!(
        "Checked outside the agent: the test {}.",
        if fixed { "passes" } else { "still fails" }
    );
    if fixed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn script_the_model(world: &World) {
    let plan = |done: usize| {
        let steps =
            ["See the test fail", "Fix the cause", "Run the test again"].into_iter().enumerate();
        let status = |step: usize| {
            ["completed", "in_progress", "pending"][(step + 1).saturating_sub(done).min(2)]
        };
        json!({"todos": steps.map(|(step, text)| json!({"description": text, "status": status(step)})).collect::<Value>()})
    };
    let test = || json!({"cmd": "sh test.sh"});
    let fix =
        json!({"file": "cart.sh", "search": "$3 / 100 * gross", "replace": "gross * $3 / 100"});
    world.model.script([
        think("I should see the failure before I change anything.").call("todo", plan(0)).call("run_command", test()),
        call("search_files", json!({"term": "total()"})), call("read_file", json!({"file": "cart.sh"})),
        think("Shell arithmetic is in integers, so 10 / 100 is 0 and the discount vanishes.").call("patch_file", fix),
        call("run_command", test()),
        call("todo", plan(3)),
        say("`total` divided the percentage by 100 first, which rounds to 0. It now multiplies first, and the test passes."),
    ]);
}

/// Prints the turn's frames as they come, and answers its dialogs.
fn watch(running: &Running, live: bool) {
    let (session, mut previous) = (&running.session, String::new());
    for position in running.pending.mark.. {
        // A real model may think for longer than a test would wait.
        while live && session.mark() <= position && session.process().status().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        let (_, frame) = session.wait_from(position, "the agent's next frame", |_| true);
        match frame["method"].as_str() {
            Some("session/update") => show(&frame["params"]["update"], &mut previous),
            Some("session/request_permission") => {
                session.respond(&frame, decide(&frame["params"]["toolCall"], live))
            }
            Some(_) => {}
            None => return,
        }
    }
}

fn show(update: &Value, previous: &mut String) {
    let (kind, text) = (string(&update["sessionUpdate"]), string(&update["content"]["text"]));
    let heading = |name: &str| {
        if previous == kind { String::new() } else { format!("\n\n{} ", paint(BOLD, name)) }
    };
    match kind {
        "agent_thought_chunk" => print!("{}{}", heading("Thinks:"), paint(DIM, text)),
        "agent_message_chunk" => print!("{}{text}", heading("Agent:")),
        "plan" => {
            print!("\n\n{}", paint(BOLD, "Plan:"));
            for entry in array(&update["entries"]) {
                let mark = match string(&entry["status"]) {
                    "completed" => 'x',
                    "in_progress" => '>',
                    _ => ' ',
                };
                print!("\n  [{mark}] {}", string(&entry["content"]));
            }
        }
        "tool_call" => print!("\n\n{} {}", paint(BOLD, "Tool:"), string(&update["title"])),
        "tool_call_update" if matches!(string(&update["status"]), "completed" | "failed") => {
            let texts =
                array(&update["content"]).iter().map(|content| string(&content["content"]["text"]));
            for line in texts.flat_map(str::lines).filter(|line| !line.starts_with("```")) {
                print!("\n  {}", paint(DIM, line));
            }
            print!("\n  {}", string(&update["status"]));
        }
        _ => return,
    }
    *previous = kind.into();
    std::io::stdout().flush().ok();
}

fn decide(call: &Value, live: bool) -> Answer {
    for diff in array(&call["content"]).iter().filter(|content| content["type"] == "diff") {
        for change in
            similar::TextDiff::from_lines(string(&diff["oldText"]), string(&diff["newText"]))
                .iter_all_changes()
        {
            let colour = match change.tag() {
                similar::ChangeTag::Delete => RED,
                similar::ChangeTag::Insert => GREEN,
                similar::ChangeTag::Equal => DIM,
            };
            print!(
                "\n  {}",
                paint(colour, &format!("{} {}", change.tag(), change.value().trim_end()))
            );
        }
    }
    if !live {
        print!("\n  The agent asks first; the tour allows it.");
        return Answer::choose("allow-once");
    }
    print!("\n  Allow {}? [y/N] ", call["rawInput"].get("cmd").unwrap_or(&call["title"]));
    std::io::stdout().flush().ok();
    let typed = std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    Answer::choose(if typed.trim().eq_ignore_ascii_case("y") {
        "allow-once"
    } else {
        "reject-once"
    })
}

const BOLD: u8 = 1;
const DIM: u8 = 2;
const RED: u8 = 31;
const GREEN: u8 = 32;

fn paint(style: u8, text: &str) -> String {
    if std::io::stdout().is_terminal() {
        format!("\x1b[{style}m{text}\x1b[0m")
    } else {
        text.into()
    }
}
