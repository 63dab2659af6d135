//! What proves the user's right to a request, and how a short-lived proof is kept fresh.

use std::collections::HashMap;
use std::time::Duration;

use aws_credential_types::Credentials;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::aws::{self, PrintedKeys};
use super::credential_program::{CredentialProgram, ProgramError};
use crate::config::Config;
use crate::providers::KeyHeader;

/// How long we use what a program printed if it names no expiry. `gcloud` may print a token that
/// it already had, so only a few minutes are certain.
const ASSUMED_LIFE: Duration = Duration::from_mins(3);
/// How long before their expiry AWS keys are renewed.
const RENEWAL_MARGIN: Duration = Duration::from_mins(2);

/// What goes with one request.
#[derive(Clone)]
pub(super) enum Proof {
    None,
    Key { secret: String, header: KeyHeader },
    Aws(Credentials),
}

/// Where a model gets its proof. A run can outlast a token, so a program is asked at each request.
#[derive(Clone)]
pub(super) enum Credential {
    Fixed(Proof),
    TokenFrom(CredentialProgram),
    AwsKeysFrom(CredentialProgram),
}

impl Credential {
    pub fn program(&self) -> Option<&CredentialProgram> {
        match self {
            Self::Fixed(_) => None,
            Self::TokenFrom(program) | Self::AwsKeysFrom(program) => Some(program),
        }
    }
}

/// What each program printed last, and when it must be asked again.
#[derive(Default)]
pub(super) struct ProofCache(Mutex<HashMap<CredentialProgram, (Proof, Timestamp)>>);

impl ProofCache {
    pub async fn proof(
        &self,
        credential: &Credential,
        config: &Config,
    ) -> Result<Proof, ProgramError> {
        let (program, read): (_, ReadOutput) = match credential {
            Credential::Fixed(proof) => return Ok(proof.clone()),
            Credential::TokenFrom(program) => (program, read_token),
            Credential::AwsKeysFrom(program) => (program, read_aws_keys),
        };
        let cached = self.0.lock().get(program).cloned();
        if let Some((proof, renew_at)) = cached
            && Timestamp::now() < renew_at
        {
            return Ok(proof);
        }
        let (proof, renew_at) = read(&program.run(config).await?, config)?;
        let renew_at = renew_at.unwrap_or_else(|| Timestamp::now() + ASSUMED_LIFE);
        self.0.lock().insert(program.clone(), (proof.clone(), renew_at));
        Ok(proof)
    }

    /// Has the program asked again next time, since the provider refused what it printed.
    pub fn forget(&self, program: &CredentialProgram) {
        self.0.lock().remove(program);
    }
}

/// Reads a program's output as a proof, with the time at which to renew it if that is known.
type ReadOutput = fn(&str, &Config) -> Result<(Proof, Option<Timestamp>), ProgramError>;

fn read_token(output: &str, config: &Config) -> Result<(Proof, Option<Timestamp>), ProgramError> {
    let token = output.trim();
    if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
        return Err(ProgramError::WrongOutput("one token and nothing else"));
    }
    config.redactor.remember_login(token);
    Ok((Proof::Key { secret: token.to_owned(), header: KeyHeader::Bearer }, None))
}

fn read_aws_keys(
    output: &str,
    config: &Config,
) -> Result<(Proof, Option<Timestamp>), ProgramError> {
    let PrintedKeys { access_key_id, secret_access_key, session_token, expiration } =
        serde_json::from_str(output)
            .map_err(|_| ProgramError::WrongOutput("JSON with AccessKeyId and SecretAccessKey"))?;
    let keys = aws::masked_credentials(config, access_key_id, secret_access_key, session_token);
    let renew_at = expiration.and_then(|expiry| expiry.checked_sub(RENEWAL_MARGIN).ok());
    Ok((Proof::Aws(keys), renew_at))
}
