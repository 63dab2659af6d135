//! What the editor's pickers for the mode, the model, the effort and the approval level show.

use agent_client_protocol_schema::v1::{
    SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOption, SessionMode,
    SessionModeState,
};

use crate::config::ApprovalLevel;
use crate::llm::{Choice, Effort, Logins, Selection};
use crate::policy::approval;
use crate::session::{Mode, Session};

pub const MODE_PICKER: &str = "mode";
pub const MODEL_PICKER: &str = "model";
pub const EFFORT_PICKER: &str = "thinking";
pub const APPROVAL_PICKER: &str = "approval";
/// This entry of the effort picker leaves the effort to the model.
pub const DEFAULT_EFFORT: &str = "auto";

/// A snapshot of a session's pickers. Taking it touches neither the network nor the keychain.
#[derive(Hash)]
pub struct Pickers {
    pub mode: Mode,
    effort: Option<Effort>,
    level: ApprovalLevel,
    offered_levels: Vec<ApprovalLevel>,
    /// There is no model picker while no provider is configured.
    models: Option<ModelPicker>,
}

impl Pickers {
    pub fn of(session: &Session) -> Self {
        Self {
            mode: session.mode.get(),
            effort: session.choice.get().effort,
            level: approval::level(session),
            offered_levels: approval::offered_levels(session),
            models: ModelPicker::of(session),
        }
    }

    /// Gives the mode picker in the form that older clients know.
    pub fn modes(&self) -> SessionModeState {
        let describe = |mode: Mode| {
            let spec = mode.spec();
            SessionMode::new(spec.id, spec.name).description(spec.about)
        };
        SessionModeState::new(self.mode.spec().id, Mode::ALL.map(describe).into())
    }

    pub fn config_options(&self) -> Vec<SessionConfigOption> {
        let mut options = vec![self.mode_option()];
        options.extend(self.models.as_ref().map(ModelPicker::option));
        options.push(self.effort_option());
        options.push(self.approval_option());
        options
    }

    fn mode_option(&self) -> SessionConfigOption {
        let entry = |mode: Mode| SessionConfigSelectOption::new(mode.spec().id, mode.spec().name);
        let entries = Vec::from(Mode::ALL.map(entry));
        SessionConfigOption::select(MODE_PICKER, "Mode", self.mode.spec().id, entries)
            .category(SessionConfigOptionCategory::Mode)
    }

    fn approval_option(&self) -> SessionConfigOption {
        let is_listed =
            |level: &ApprovalLevel| *level == self.level || self.offered_levels.contains(level);
        let entry = |level: ApprovalLevel| {
            SessionConfigSelectOption::new(level.id(), level.name())
                .description(level.description())
        };
        let entries: Vec<_> = ApprovalLevel::ALL.into_iter().filter(is_listed).map(entry).collect();
        SessionConfigOption::select(APPROVAL_PICKER, "Approval", self.level.id(), entries)
    }

    fn effort_option(&self) -> SessionConfigOption {
        let entry =
            |effort: Effort| SessionConfigSelectOption::new(effort.id(), effort_label(effort));
        let mut entries = vec![SessionConfigSelectOption::new(DEFAULT_EFFORT, "Default effort")];
        entries.extend(Effort::ALL.map(entry));
        let current = self.effort.map_or(DEFAULT_EFFORT, Effort::id);
        SessionConfigOption::select(EFFORT_PICKER, "Thinking", current, entries)
            .category(SessionConfigOptionCategory::ThoughtLevel)
    }
}

fn effort_label(effort: Effort) -> &'static str {
    match effort {
        Effort::Off => "No thinking",
        Effort::Low => "Low effort",
        Effort::Medium => "Medium effort",
        Effort::High => "High effort",
        Effort::Max => "Max effort",
    }
}

#[derive(Hash)]
pub struct ModelPicker {
    current: Selection,
    /// This holds the current model and those of every configured provider.
    pub offered: Vec<Selection>,
}

impl ModelPicker {
    /// Gives `None` if no provider is configured.
    pub fn of(session: &Session) -> Option<Self> {
        let config = session.config();
        let logins = Logins::known(&config);
        let models = &session.process.models;
        let current = models.select(&config, &logins, &session.choice.get()).ok()?;
        let mut offered = Vec::new();
        for provider in logins.configured() {
            let only_provider =
                Choice { provider: Some(provider.name.into()), ..Choice::default() };
            let default_model = models.select(&config, &logins, &only_provider).ok()?.model;
            let mut names = models.choices(&logins, provider);
            if !names.contains(&default_model) {
                names.insert(0, default_model);
            }
            offered.extend(names.into_iter().map(|model| Selection { provider, model }));
        }
        if !offered.contains(&current) {
            offered.insert(0, current.clone());
        }
        Some(Self { current, offered })
    }

    fn option(&self) -> SessionConfigOption {
        let has_several_providers =
            self.offered.iter().any(|other| other.provider != self.current.provider);
        let entry = |selection: &Selection| {
            let label = if has_several_providers {
                format!("{} ({})", selection.model, selection.provider.name)
            } else {
                selection.model.clone()
            };
            SessionConfigSelectOption::new(selection.id(), label)
        };
        let entries: Vec<_> = self.offered.iter().map(entry).collect();
        SessionConfigOption::select(MODEL_PICKER, "Model", self.current.id(), entries)
            .category(SessionConfigOptionCategory::Model)
    }
}
