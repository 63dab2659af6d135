//! What commands, questions and attachments look like in an editor.

mod attachments;
mod jobs;
mod output;
mod progress;
mod tasks;
