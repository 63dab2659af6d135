//! Sends one HTTP request to a model's provider, with its credentials and headers.

use bytes::Bytes;
use percent_encoding::{CONTROLS, utf8_percent_encode};
use reqwest::{RequestBuilder, Response};
use url::Url;

use super::credential::Proof;
use super::fault::{Fault, FaultKind};
use super::model::Model;
use super::{aws, rate_limits};
use crate::net::http;
use crate::providers::{Extra, KeyHeader, Wire};

const MAX_ERROR_BODY: usize = 64 << 10;

/// Builds a GET, or a POST of JSON if there is a body.
pub(super) async fn prepare(
    model: &Model,
    url: &Url,
    body: Option<Bytes>,
) -> Result<RequestBuilder, Fault> {
    let client = http::client_for(&model.config, url).await;
    let client = client.map_err(|error| {
        Fault::new(FaultKind::Unreachable, format!("cannot be reached: {error}"))
    })?;
    let mut request = match body.clone() {
        Some(body) => {
            client.post(url.clone()).header("content-type", "application/json").body(body)
        }
        None => client.get(url.clone()),
    };
    match proof(model).await? {
        Proof::None => {}
        Proof::Key { secret, header } => request = add_key(request, model, &secret, header),
        Proof::Aws(keys) => {
            let signed =
                aws::sign(&keys, &model.region, url, &body.unwrap_or_default()).map_err(|why| {
                    Fault::new(FaultKind::Key, format!("cannot be signed for: {why}"))
                })?;
            for (name, value) in signed {
                request = request.header(name, value);
            }
        }
    }
    if model.endpoint.wire == Wire::Messages {
        request = request.header("anthropic-version", "2023-06-01");
    }
    if model.takes(Extra::CopilotHeaders) {
        request = request.header("editor-version", http::USER_AGENT);
    }
    for (variable, header) in model.provider.header_variables {
        if let Some(value) = model.config.var(variable) {
            request = request.header(*header, utf8_percent_encode(value, CONTROLS).to_string());
        }
    }
    Ok(request)
}

/// The model's proof, for which a program may have to be run.
pub(super) async fn proof(model: &Model) -> Result<Proof, Fault> {
    model.models.proofs.proof(&model.credential, &model.config).await.map_err(|error| {
        let program = model.credential.program().map_or("", |program| program.name());
        Fault::new(FaultKind::Key, format!("gets its credentials from `{program}`, which {error}"))
    })
}

fn add_key(request: RequestBuilder, model: &Model, key: &str, header: KeyHeader) -> RequestBuilder {
    // An Entra token is a JSON Web Token, and these always start so.
    let is_azure_key = model.endpoint.is_azure() && !key.starts_with("eyJ");
    match (header, model.endpoint.wire) {
        (KeyHeader::Named(name), _) => request.header(name, key),
        (KeyHeader::UsualForWire, Wire::Messages) => request.header("x-api-key", key),
        (KeyHeader::UsualForWire, Wire::Gemini) => request.header("x-goog-api-key", key),
        (KeyHeader::UsualForWire, _) if is_azure_key => {
            request.header("api-key", key).bearer_auth(key)
        }
        (KeyHeader::UsualForWire | KeyHeader::Bearer, _) => request.bearer_auth(key),
    }
}

/// Sends the request. Any status but a success is a fault.
pub(super) async fn send(model: &Model, request: RequestBuilder) -> Result<Response, Fault> {
    let models = &model.models;
    let origin = model.endpoint.url.origin();
    let response = (request.send().await)
        .map_err(|error| Fault::connection(error, models.reached.lock().contains(&origin)))?;
    models.reached.lock().insert(origin);
    if let Some(limits) = rate_limits::read(response.headers()) {
        models.rate_limits.lock().insert(model.provider.name, limits);
    }
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let headers = response.headers().clone();
    let body = http::body(response, MAX_ERROR_BODY).await;
    let fault = Fault::response(status.as_u16(), &headers, &body);
    if let (FaultKind::Key, Some(program)) = (fault.kind, model.credential.program()) {
        models.proofs.forget(program);
    }
    Err(fault)
}
