//! What is attached reaches the model, or the user is told that it did not.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn words(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn as_text(name: &str, text: &str) -> Value {
    json!({"type": "resource", "resource": {"uri": format!("file:///{name}"), "text": text}})
}

fn as_bytes(name: &str, bytes: impl AsRef<[u8]>) -> Value {
    let blob = BASE64_STANDARD.encode(bytes);
    json!({"type": "resource", "resource": {"uri": format!("file:///{name}"), "blob": blob}})
}

/// A PDF of one page, with these drawing operations.
fn pdf(drawing: &str) -> String {
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
        &format!("<</Length {}>>\nstream\n{drawing}\nendstream", drawing.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ];
    let mut file = "%PDF-1.4\n".to_owned();
    let mut table = "xref\n0 6\n0000000000 65535 f \n".to_owned();
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len())
}

/// Gives what the user saw and what the model got.
fn send(blocks: Value) -> (String, String) {
    let world = World::new();
    world.model.script([say("Seen.")]);
    let shown = world.session().prompt_blocks(blocks).text();
    (shown, world.model.last().last_user().to_owned())
}

#[test]
fn a_mentioned_file_has_an_end() {
    let (_, sent) = send(json!([words("rename in"), as_text("a.py", "x = 1\n"), words("please")]));
    assert_eq!(sent, "rename in\nAttached context (/a.py):\nx = 1\n[End of /a.py]\nplease");
}

#[test]
fn documents_reach_the_model_as_text() {
    let cell = json!({"cell_type": "code", "source": ["zebra()"], "outputs": [], "metadata": {}});
    let notebook = json!({"nbformat": 4, "cells": [cell], "metadata": {}}).to_string();
    let utf16: Vec<_> = "\u{feff}żebra".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (block, expected) in [
        (
            as_bytes("q.pdf", pdf("BT /F 9 Tf (ZEBRA) Tj ET")),
            "[Page 1 of 1]\nZEBRA\n[End of /q.pdf]",
        ),
        (as_text("q.pdf", &pdf("BT /F 9 Tf (ZEBRA) Tj ET")), "[Page 1 of 1]\nZEBRA"),
        (as_bytes("n.ipynb", &notebook), "# %% [code] cell 1\nzebra()"),
        (as_text("n.ipynb", &notebook), "# %% [code] cell 1\nzebra()"),
        (as_bytes("wide.txt", utf16), "\nżebra\n"),
        (as_bytes("old.txt", b"un caf\xe9 tr\xe8s serr\xe9"), "un café très serré"),
        (as_bytes("logo.svg", "<svg/>"), "<svg/>"),
        (as_bytes("keys.txt", wire::KEY), "[REDACTED]"),
        (as_text("empty.txt", ""), "/empty.txt (it is empty)"),
        (
            json!({"type": "resource_link", "name": "n", "uri": "data:text/plain;base64,emVicmE="}),
            "zebra",
        ),
    ] {
        let (shown, sent) = send(json!([words("sum up"), block]));
        assert_eq!(shown, "Seen.");
        assert_has(sent, expected);
    }
}

#[test]
fn the_user_is_told_of_what_the_model_does_not_get() {
    let garbled =
        json!({"type": "resource", "resource": {"uri": "file:///g", "blob": "not base64!"}});
    for (block, told, heard) in [
        (
            as_bytes("a.zip", b"PK\x03\x04\0\0"),
            "only the name of `/a.zip`",
            "could not be attached",
        ),
        (as_text("a.bin", "\0\0"), "only the name of `/a.bin`", "could not be attached"),
        (as_bytes("cut.pdf", "%PDF-1.4\n"), "the PDF is damaged", "could not be attached"),
        (as_bytes("scan.pdf", pdf("")), "Some pages of `/scan.pdf`", "has no text"),
        (garbled, "no valid base64", "could not be attached"),
        (json!({"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}), "no audio", "audio"),
        (json!({"type": "hologram"}), "1 attachment did not reach", "could not be passed on"),
    ] {
        let (shown, sent) = send(json!([words("sum up"), block]));
        assert_has(shown, told);
        assert_has(sent, heard);
    }
}

#[test]
fn audio_alone_calls_no_model_and_says_so() {
    let world = World::new();
    let audio = json!([{"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}]);
    assert_has(world.session().prompt_blocks(audio).text(), "did not reach the model");
    assert_eq!(world.model.count(), 0);
}

#[test]
fn an_image_is_known_by_its_bytes_and_a_blind_model_is_named() {
    let picture = as_bytes("dot", BASE64_STANDARD.decode(PIXEL).unwrap());
    for (model, sees) in [("scripted", true), ("o3-mini", false)] {
        let world = World::new().env("LLM_MODEL", model).env("OPENAI_USE_RESPONSES", "false");
        world.model.script([say("Seen.")]);
        let shown = world.session().prompt_blocks(json!([words("look"), picture])).text();
        assert_eq!(
            world.model.last().items.iter().any(|item| matches!(item, Item::Image(_))),
            sees
        );
        assert_eq!(shown.contains("takes no images"), !sees);
    }
}

#[test]
fn chat_mode_says_once_that_it_cannot_open_a_link() {
    let world = World::new();
    world.model.otherwise(|_| say("Seen."));
    let session = world.session();
    session.set_mode("chat");
    let prompt = json!([words("explain"), {"type": "resource_link", "uri": "file:///a.rs"}]);
    assert_has(session.prompt_blocks(prompt.clone()).text(), "only the name of `/a.rs`");
    assert_eq!(session.prompt_blocks(prompt).text(), "Seen.");
}

#[test]
fn a_command_that_calls_no_model_says_once_that_none_got_its_attachments() {
    let world = World::new();
    for attached in
        [as_text("a.rs", "BODY"), as_bytes("dot", BASE64_STANDARD.decode(PIXEL).unwrap())]
    {
        let session = world.session();
        for command in ["/cost", "/plan"] {
            let shown = || session.prompt_blocks(json!([words(command), attached])).text();
            assert_has(shown(), format!("No model got what was attached to `{command}`"));
            assert_lacks(shown(), "No model got");
        }
    }
}

#[test]
fn moa_passes_attachments_on_and_a_reload_shows_the_mention() {
    let world = World::new();
    world.model.script([say("A member."), say("Merged.")]);
    let session = world.session();
    let picture = json!({"type": "image", "mimeType": "image/png", "data": PIXEL});
    let live = session.prompt_blocks(json!([words("/moa look"), as_text("a.rs", "BODY"), picture]));
    assert_lacks(live.text(), "No model got");
    for request in [world.model.request(0), world.model.request(1)] {
        assert_has(request.text(), "BODY");
        assert!(request.items.iter().any(|item| matches!(item, Item::Image(_))));
    }

    let (_, replay) = world.agent().load(&session.id);
    let prompt = replay.updates("user_message_chunk");
    let kinds: Vec<_> = prompt.iter().map(|chunk| &chunk["content"]["type"]).collect();
    assert_eq!(kinds, ["text", "resource_link", "image"]);
    let answer_id =
        |turn: &Turn| turn.updates("agent_message_chunk").last().unwrap()["messageId"].clone();
    assert_eq!(answer_id(&live), answer_id(&replay));
}
