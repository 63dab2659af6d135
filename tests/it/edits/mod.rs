//! The tools that change a file's text.

mod keeping;
