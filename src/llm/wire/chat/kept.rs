//! The keys of the blocks that the reader keeps for the writer. Sessions store them.

/// The reasoning came in the member `reasoning`, which is then where it goes back.
pub const IN_REASONING: &str = "in_reasoning_field";
/// The reasoning came in Copilot's member `reasoning_text`.
pub const IN_REASONING_TEXT: &str = "in_reasoning_text_field";
/// The block holds Copilot's encrypted reasoning.
pub const OPAQUE: &str = "reasoning_opaque";
/// The block holds Gemini's signature on the call that follows.
pub const CALL_SIGNATURE: &str = "extra_content";
