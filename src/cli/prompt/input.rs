//! Reads the prompt, and the text that is piped in beside it.

use std::io::{self, BufRead, IsTerminal, Read, stdin};
use std::pin::pin;
use std::time::Duration;

use layers::schema::{ContentBlock, Resource};
use tokio::time::timeout;

use super::arguments::FROM_STDIN;
use super::console::print_note;
use super::summary::Failure;
use crate::sys;
use crate::tools::files::Encoding;

/// This is more than any model's window holds, and fits in a frame however it is escaped.
const MAX_MEBIBYTES: usize = 5;
/// CI runners and other programs often leave a child's stdin open, and never write to it.
const PATIENCE: Duration = Duration::from_secs(3);

/// Gives the prompt's blocks. Piped text is an attachment, so it is never taken for a command.
pub async fn read_prompt(typed: &str) -> Result<Vec<ContentBlock>, Failure> {
    let is_from_stdin = typed == FROM_STDIN;
    let prompt = if is_from_stdin { read_stdin().await? } else { typed.to_owned() };
    if prompt.trim().is_empty() {
        let cause = "the prompt is empty; try `chatcli -p \"explain this project\"`";
        return Err(Failure::Usage(cause.to_owned()));
    }
    let mut blocks = vec![ContentBlock::text(prompt)];
    if !is_from_stdin && is_piped().await {
        let text = read_stdin().await?;
        if !text.trim().is_empty() {
            let resource =
                Resource { uri: "stdin".into(), text: Some(text), ..Resource::default() };
            blocks.push(ContentBlock::Resource { resource });
        }
    }
    Ok(blocks)
}

/// Waits a while for the first byte on stdin, and says whether it came.
async fn is_piped() -> bool {
    if stdin().is_terminal() {
        return false;
    }
    // `nohup` leaves a stdin that cannot be read at all, which holds no text either.
    let has_bytes =
        sys::blocking(|| stdin().lock().fill_buf().is_ok_and(|bytes| !bytes.is_empty()));
    timeout(PATIENCE, has_bytes).await.unwrap_or_else(|_| {
        print_note(&format!(
            "Nothing came on stdin for {} s, so it is not read. To wait for a slow command, use \
             `-p -`; to skip this wait, add `< /dev/null`.",
            PATIENCE.as_secs()
        ));
        false
    })
}

async fn read_stdin() -> Result<String, Failure> {
    let mut reading = pin!(sys::blocking(|| read_text(stdin().lock())));
    let text = match timeout(PATIENCE, &mut reading).await {
        Ok(text) => text,
        Err(_) => {
            print_note("Reading stdin until it ends.");
            reading.await
        }
    };
    text.map_err(|cause| Failure::Usage(format!("cannot use stdin: {cause}")))
}

/// Reads a file or a pipe to its end, in whatever encoding it has. This blocks.
pub fn read_text(source: impl Read) -> io::Result<String> {
    let limit = MAX_MEBIBYTES << 20;
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        let cause = format!("it is over the limit of {MAX_MEBIBYTES} MiB; pass a part of it");
        return Err(io::Error::other(cause));
    }
    match Encoding::decode(&bytes) {
        Some((text, _)) => Ok(text),
        None => Err(io::Error::other("it is binary data, and only text is taken")),
    }
}
