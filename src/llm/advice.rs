//! Puts a fault in words for the user: what the provider did, and what will mend it.

use super::error::Error;
use super::fault::{Fault, FaultKind, MAX_REASON};
use super::logins::Origin;
use super::model::Model;
use crate::providers::{Routing, Wire};
use crate::text;

/// What the provider did, with secrets masked.
pub(super) fn cause(fault: &Fault, model: &Model) -> String {
    let what = text::one_line(&model.config.redact(&fault.what), MAX_REASON);
    format!("{} {}", model.provider.name, what.trim_end_matches('.'))
}

/// Makes the error, whose one line has the cause and the fix.
pub(super) fn explain(fault: &Fault, model: &Model) -> Error {
    let cause = cause(fault, model);
    let fix = model.config.redact(&fix(fault, model)).into_owned();
    let line = format!("{cause}. {fix}.");
    match fault.kind {
        FaultKind::Key => Error::Credentials(line),
        FaultKind::Overflow => Error::Overflow(line),
        FaultKind::Image | FaultKind::Rejected | FaultKind::TooManyImages => {
            Error::Rejected { cause, fix, images_overflow: fault.kind == FaultKind::TooManyImages }
        }
        _ => Error::Other(line),
    }
}

fn fix(fault: &Fault, model: &Model) -> String {
    let address = model.address();
    let variable = model.endpoint.variable;
    let name = text::one_line(&model.name, 100);
    match fault.kind {
        FaultKind::Key => fix_for_key(model),
        FaultKind::Quota => {
            "Check the account's credit and quota, or change with `/provider`".into()
        }
        FaultKind::Overflow => {
            "Shorten the prompt, run `/compact`, or choose a larger `/model`".into()
        }
        FaultKind::Image => "Choose a `/model` that takes images".into(),
        FaultKind::TooManyImages => "Send fewer or smaller images, or run `/compact`".into(),
        FaultKind::Model if model.endpoint.wire == Wire::Ollama => {
            format!("Run `ollama pull {name}`, or choose another with `/model` or LLM_MODEL")
        }
        FaultKind::Model => {
            format!("Check the name `{name}` (LLM_MODEL); `/model` lists the models")
        }
        FaultKind::Address => format!("Check {variable}: the request went to {address}"),
        FaultKind::Unreachable if fault.mentions(&["certificate"]) => {
            format!("If {address} has a private CA, set CHATCLI_CA_BUNDLE to its PEM file")
        }
        FaultKind::Unreachable => {
            format!("Check that {address} is up and that {variable} and any proxy are right")
        }
        FaultKind::Passing | FaultKind::Damaged => {
            match fault.wait.filter(|wait| !wait.is_zero()) {
                Some(wait) => {
                    format!("Try again in {}, or change with `/provider`", text::spoken(wait))
                }
                None => "Try again later, or change with `/provider`".into(),
            }
        }
        FaultKind::BadReply => "Send the prompt again, or choose another `/model`".into(),
        FaultKind::Parameter => fix_for_parameter(fault, model),
        FaultKind::StaleReasoning | FaultKind::Rejected | FaultKind::Oversized => {
            "Try another `/model` or `/newsession`".into()
        }
    }
}

fn fix_for_key(model: &Model) -> String {
    let provider = model.provider;
    match (model.credential.program(), &model.origin) {
        (Some(program), _) => {
            format!("Log in again with `{}`, and check your access", program.name())
        }
        (None, Origin::NoKey) => format!("It was sent no key: {}", provider.how_to_configure()),
        (None, Origin::Typed) => "Check the key".into(),
        (None, origin) => {
            let name = provider.name.to_lowercase();
            format!("Check the key ({origin}), or run `chatcli auth login {name}`")
        }
    }
}

fn fix_for_parameter(fault: &Fault, model: &Model) -> String {
    let is_about_effort = fault.mentions(&["think", "reasoning", "effort", "unsupported value"]);
    if let Routing::ResponsesAtVendor { switch, .. } = model.provider.routing
        && fault.mentions(&["v1/responses"])
    {
        format!("Set {switch}=true")
    } else if is_about_effort && model.chosen_effort.is_some() {
        "Try `/thinking auto`".into()
    } else if fault.mentions(&["--jinja"]) {
        "Start llama.cpp with `--jinja`, or use `/agent`".into()
    } else if fault.mentions(&["support tools", "tool choice"]) {
        "Use `/chat` or `/agent`, or choose another `/model`".into()
    } else if fault.mentions(&["max_", "maxoutputtokens", "maximum tokens"]) {
        "Try a lower `/max-tokens`".into()
    } else {
        "Try another `/model` or `/provider`".into()
    }
}
