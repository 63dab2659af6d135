//! The `chatcli` program.

fn main() -> std::process::ExitCode {
    chatcli::main()
}
