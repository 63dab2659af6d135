//! The skills that the user has pinned, which go with every turn of a session.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::skill::Skill;
use crate::session::Session;
use crate::sys::Part;

/// The keys of a session's pinned skills.
#[derive(Default)]
struct Pins(Mutex<BTreeSet<String>>);

impl Part for Pins {
    type Scope = Session;
}

pub fn is_pinned(session: &Session, skill: &Skill) -> bool {
    session.parts.existing::<Pins>().is_some_and(|pins| pins.0.lock().contains(&skill.key))
}

/// Pins or unpins a skill, and says whether that changed anything.
pub fn set_pinned(session: &Session, skill: &Skill, pinned: bool) -> bool {
    let pins = session.parts.get::<Pins>();
    let mut pins = pins.0.lock();
    if pinned { pins.insert(skill.key.clone()) } else { pins.remove(&skill.key) }
}
