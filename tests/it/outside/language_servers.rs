//! Real language servers report the error that an edit causes, and answer the `lsp` tool.

use crate::edits::diagnostics::wait_until_told;
use crate::support::*;
use crate::tools::{patch, succeeds};

/// Opens a trusted session in which `setting` names an installed server.
fn session_with(world: &World, setting: &str, server: &str) -> Session {
    let node = outside("node/bin/node");
    let server = outside(&format!("node_modules/.bin/{server}"));
    world.set_env("PATH", format!("{}:/usr/bin:/bin", node.parent().unwrap().display()));
    world.set_env(setting, format!("'{}' --stdio", server.display()));
    let session = world.session();
    session.ask("/policy trust");
    session
}

fn assert_reports_only_the_new_error(
    world: &World,
    session: &Session,
    file: &str,
    definition: &str,
) {
    let question = json!({"cmd": "definition", "file": file, "line": 3, "symbol": "double"});
    assert_has(succeeds(world, session, "lsp", question), definition);
    succeeds(world, session, "patch_file", patch(file, "double(2)", "double(newly_missing)"));
    wait_until_told(world, session, &format!("are not checked.]\n{file}:3:"));
    let told = world.model.last().text();
    let (_, report) = told.split_once("finds new errors").unwrap();
    assert_has(report, "newly_missing");
    assert_lacks(report, "long_missing");

    let all = succeeds(world, session, "lsp", json!({"cmd": "diagnostics", "file": file}));
    assert_has(all, "long_missing");

    succeeds(world, session, "patch_file", patch(file, "double(newly_missing)", "double(2)"));
    wait_until_told(world, session, &format!("reported in {file} are gone"));
}

/// `defining` has `double` on its first line. `caller` is a file that uses it, and is never opened.
fn assert_references_follow_the_disk(
    world: &World,
    session: &Session,
    defining: &str,
    caller: &str,
) {
    let question = json!({"cmd": "references", "file": defining, "line": 1, "symbol": "double"});
    let references = || succeeds(world, session, "lsp", question.clone());
    assert_has(references(), format!("{caller}:2:"));
    let text = world.read(caller);
    world.write(caller, format!("\n\n{text}"));
    world.write(format!("new_{caller}"), text);
    let found = references();
    assert_has(&found, format!("{caller}:4:"));
    assert_has(&found, format!("new_{caller}:2:"));
    assert_lacks(found, "partial");
    std::fs::remove_file(world.path(format!("new_{caller}"))).unwrap();
    assert_lacks(references(), "new_");
}

#[test]
#[ignore = "needs the programs of .ci/install"]
fn pyright_finds_a_new_error() {
    let world = World::new();
    world.write("maths.py", "def double(n: int) -> int:\n    return 2 * n\n");
    world.write("app.py", "from maths import double\nprint(long_missing)\nprint(double(2))\n");
    let session = session_with(&world, "CHATCLI_LSP_PYTHON_CMD", "pyright-langserver");
    world.write("other.py", "from maths import double\ndouble(1)\n");
    assert_references_follow_the_disk(&world, &session, "maths.py", "other.py");
    assert_reports_only_the_new_error(&world, &session, "app.py", "maths.py:1:5 def double");
}

#[test]
#[ignore = "needs the programs of .ci/install"]
fn the_typescript_server_finds_a_new_error() {
    let world = World::new();
    world.write(
        "app.ts",
        "export const double = (n: number) => 2 * n;\nlong_missing;\ndouble(2);\n",
    );
    // The server takes the project's own TypeScript.
    std::fs::create_dir(world.path("node_modules")).unwrap();
    std::os::unix::fs::symlink(
        outside("typescript5/node_modules/typescript"),
        world.path("node_modules/typescript"),
    )
    .unwrap();
    let session = session_with(&world, "CHATCLI_LSP_TS_CMD", "typescript-language-server");
    world.write("tsconfig.json", "{}");
    world.write("other.ts", "import {double} from './app';\ndouble(1);\n");
    assert_references_follow_the_disk(&world, &session, "app.ts", "other.ts");
    assert_reports_only_the_new_error(
        &world,
        &session,
        "app.ts",
        "app.ts:1:14 export const double",
    );
}
