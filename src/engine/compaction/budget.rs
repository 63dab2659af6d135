//! The sums that decide when a conversation is compacted. All sizes are estimated tokens.

use crate::llm::Request;
use crate::session::estimate_tokens;

const BYTES_PER_TOKEN: u64 = 4;
/// Each tool's name, description and schema are wrapped in about this many bytes of JSON.
const TOOL_FRAMING: usize = 64;

#[derive(Clone, Copy)]
pub struct RequestSize {
    /// The system prompt and the tools, which compaction cannot shrink.
    pub fixed: u64,
    pub messages: u64,
}

impl RequestSize {
    pub fn of(request: &Request) -> Self {
        let mut fixed_bytes = request.system.len();
        for tool in &request.tools {
            fixed_bytes += tool.name.len() + tool.description.len() + tool.parameters.get().len();
            fixed_bytes += TOOL_FRAMING;
        }
        Self {
            fixed: fixed_bytes as u64 / BYTES_PER_TOKEN,
            messages: request.messages.iter().map(|message| estimate_tokens(message)).sum(),
        }
    }

    pub fn total(self) -> u64 {
        self.fixed + self.messages
    }

    /// What a request of at most `room` leaves for the messages. They always get a quarter.
    pub fn room_for_messages(self, room: u64) -> u64 {
        room.saturating_sub(self.fixed).max(room / 4)
    }

    /// Brings a number of the provider's tokens to the scale of our estimate, which last fell
    /// short of the provider's count by `undercount`.
    pub fn in_estimated_tokens(self, tokens: u64, undercount: u64) -> u64 {
        let counted = self.messages.saturating_add(undercount).max(1);
        tokens.saturating_mul(self.messages) / counted
    }

    /// Whether the messages fill more than four fifths of their room.
    pub fn is_near(self, room_for_messages: u64) -> bool {
        self.messages > room_for_messages / 5 * 4
    }
}

/// What a window leaves for the request when the reply's share is set aside.
pub fn room_for_request(window: u64, max_output: u64) -> u64 {
    window.saturating_sub(max_output).max(window / 4)
}

pub fn bytes_of(tokens: u64) -> usize {
    usize::try_from(tokens.saturating_mul(BYTES_PER_TOKEN)).unwrap_or(usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: RequestSize = RequestSize { fixed: 2_000, messages: 6_000 };

    #[test]
    fn neither_the_reply_nor_the_tools_take_more_than_three_quarters() {
        assert_eq!(room_for_request(100_000, 30_000), 70_000);
        assert_eq!(room_for_request(8_000, 16_000), 2_000);
        assert_eq!(SIZE.room_for_messages(10_000), 8_000);
        assert_eq!(SIZE.room_for_messages(2_000), 500);
    }

    #[test]
    fn a_provider_that_counts_more_brings_compaction_forward() {
        assert!(!SIZE.is_near(SIZE.in_estimated_tokens(8_000, 0)));
        assert_eq!(SIZE.in_estimated_tokens(8_000, 6_000), 4_000);
        assert!(SIZE.is_near(4_000));
    }

    #[test]
    fn an_empty_request_and_a_huge_window_break_no_sum() {
        let empty = RequestSize::of(&Request::default());
        assert_eq!(empty.in_estimated_tokens(u64::MAX, 0), 0);
        assert_eq!(bytes_of(u64::MAX), usize::MAX);
    }
}
