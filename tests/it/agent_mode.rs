//! Agent mode: shell blocks proposed step by step.
