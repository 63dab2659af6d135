//! The model and effort that a file names in its front matter.

use crate::llm::{Choice, Effort};
use crate::text::front_matter::FrontMatter;

/// The model and effort that a skill or template asks for.
pub fn choice_in(matter: &FrontMatter) -> Choice {
    /// Claude Code's files have these words for `model`, and no provider knows them.
    const NOT_MODEL_IDS: [&str; 6] = ["inherit", "default", "haiku", "sonnet", "opus", "fable"];
    // Copilot's files have a label with spaces, such as `Claude Sonnet 4 (copilot)`.
    let is_label = |model: &str| model.replace(": ", ":").contains(' ');
    let is_id =
        |model: &String| !NOT_MODEL_IDS.contains(&&*model.to_lowercase()) && !is_label(model);
    Choice {
        model: matter.text("model").filter(is_id),
        effort: effort_in(matter),
        ..Choice::default()
    }
}

pub fn effort_in(matter: &FrontMatter) -> Option<Effort> {
    let word = matter.text("effort")?;
    // Claude Code has this level between `high` and `max`.
    if word.eq_ignore_ascii_case("xhigh") { Some(Effort::Max) } else { Effort::parse(&word) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_model_id_is_taken() {
        let model = |block| choice_in(&FrontMatter::parse(block)).model;
        assert_eq!(model("model: gpt-4o").as_deref(), Some("gpt-4o"));
        assert_eq!(model("model: Inherit"), None);
        assert_eq!(model("model: Claude Sonnet 4 (copilot)"), None);
    }
}
