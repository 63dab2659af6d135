//! What a model is told while it may only plan.

/// This follows each prompt as a note, so that the system prompt need not change.
pub const PLANNING: &str = "[For this message the approval level is `plan`: only what reads will run, \
                        and so no test or build. \
                        Explore as you need, then answer with a concrete plan. The user will be \
                        asked to approve it.]";
