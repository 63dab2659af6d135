//! What commands, questions and attachments look like in an editor.
