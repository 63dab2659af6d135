//! What commands, questions and attachments look like in an editor.

mod jobs;
mod output;
mod progress;
