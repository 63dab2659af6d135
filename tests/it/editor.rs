//! The editor's buffers, terminals and questions.
