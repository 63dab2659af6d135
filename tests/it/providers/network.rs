//! Proxies, private certificates and request signing.

use std::net::SocketAddr;
use std::sync::Arc;

use aws_lc_rs::{digest, hmac};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, crypto, pki_types::PrivatePkcs8KeyDer};

use super::{request_after, with_env};
use crate::support::http::{Response, Server};
use crate::support::*;

#[test]
fn a_proxy_from_a_dotenv_file_carries_all_but_loopback() {
    let world = World::new();
    let proxy = Server::start(|_| Response::json(400, &json!({"error": "seen by the proxy"})));
    world.write("~/.chatcli/.env", format!("http_proxy=http://me:pass@{}", proxy.address));
    request_after(&world, &[]);
    world.set_env("OPENAI_API_URL", "http://model.invalid/v1");
    assert_has(&world.session().prompt("Hello").error().message, "seen by the proxy");
    let [request] = &proxy.requests()[..] else { panic!("expected one request at the proxy") };
    assert_eq!(request.header("host"), Some("model.invalid"));
    assert_eq!(request.header("proxy-authorization"), Some("Basic bWU6cGFzcw=="));
}

/// Puts TLS with this certificate in front of the scripted model, for as long as the runtime lives.
fn tls_front(
    world: &World,
    certificate: &rcgen::Certificate,
    key: &rcgen::KeyPair,
) -> (tokio::runtime::Runtime, SocketAddr) {
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    let config =
        ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![certificate.der().clone()], key).unwrap();
    let (acceptor, runtime) =
        (TlsAcceptor::from(Arc::new(config)), tokio::runtime::Runtime::new().unwrap());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (address, model) =
        (listener.local_addr().unwrap(), world.model.url("").replace("http://", ""));
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let Ok(mut outer) = acceptor.accept(stream).await {
                let mut inner = tokio::net::TcpStream::connect(&model).await.unwrap();
                tokio::spawn(
                    async move { tokio::io::copy_bidirectional(&mut outer, &mut inner).await },
                );
            }
        }
    });
    (runtime, address)
}

#[test]
fn a_private_certificate_needs_its_bundle() {
    let [authority_key, server_key] = [(); 2].map(|()| rcgen::KeyPair::generate().unwrap());
    let server = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
    let mut authority = server.clone();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "Authority");
    let root = authority.self_signed(&authority_key).unwrap();
    let leaf =
        server.signed_by(&server_key, &rcgen::Issuer::from_params(&authority, &authority_key));
    for (certificate, key) in [(&leaf.unwrap(), &server_key), (&root, &authority_key)] {
        let world = World::new();
        let (_runtime, address) = tls_front(&world, certificate, key);
        world.set_env("OPENAI_API_URL", format!("https://{address}"));
        assert_has(&world.session().prompt("Hello").error().message, "CHATCLI_CA_BUNDLE");
        world.set_env("CHATCLI_CA_BUNDLE", "~/ca.pem");
        assert_has(&world.session().prompt("Hello").error().message, "ca.pem");
        world.write("~/ca.pem", format!("\u{feff}{}", root.pem().replace('\n', "\r\n")));
        request_after(&world, &[]);
    }
}

/// Signature Version 4, worked out from AWS's description and not with its crate.
fn signature(request: &http::Request, names: &str, scope: &str, secret: &str) -> String {
    let sha = |bytes: &[u8]| hex::encode(digest::digest(&digest::SHA256, bytes));
    let mac = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let header = |name| format!("{name}:{}\n", request.header(name).unwrap());
    let (headers, path) =
        (names.split(';').map(header).collect::<String>(), request.path.replace('%', "%25"));
    let canonical = format!("POST\n{path}\n\n{headers}\n{names}\n{}", sha(&request.body));
    let date = request.header("x-amz-date").unwrap();
    let text = format!("AWS4-HMAC-SHA256\n{date}\n{scope}\n{}", sha(canonical.as_bytes()));
    hex::encode(mac(scope.split('/').fold(format!("AWS4{secret}").into_bytes(), mac), &text))
}

#[test]
fn bedrock_is_signed_for_from_variables_or_a_profile() {
    let keys = [
        ("AWS_ACCESS_KEY_ID", "ID1"),
        ("AWS_SECRET_ACCESS_KEY", "s1"),
        ("AWS_SESSION_TOKEN", "t1"),
    ];
    let cases: [(&[(&str, &str)], _); 2] = [
        (&keys, ["ID1", "s1", "us-east-1"]),
        (&[("AWS_PROFILE", "work")], ["ID2", "s2", "eu-west-3"]),
    ];
    for (variables, [id, secret, region]) in cases {
        let world =
            with_env(World::bare(), &[("BEDROCK_BASE_URL", "{base}"), ("LLM_MODEL", "m-v1:0")]);
        world.write(
            "~/.aws/config",
            "[profile work]\r\nregion = eu-west-3\r\n[profile x]\r\nregion = no",
        );
        world.write(
            "~/.aws/credentials",
            "[work]\naws_access_key_id=ID2\nAWS_SECRET_ACCESS_KEY = s2 # mine",
        );
        let request = &request_after(&with_env(world, variables), &[]).http;
        let fields: Vec<_> = request.header("authorization").unwrap().split(['=', ',']).collect();
        let scope = format!(
            "{}/{region}/bedrock/aws4_request",
            &request.header("x-amz-date").unwrap()[..8]
        );
        assert_eq!(fields[1], format!("{id}/{scope}"));
        assert_eq!(fields[5], signature(request, fields[3], &scope, secret));
        assert_eq!(request.header("x-amz-security-token").is_some(), id == "ID1");
    }
}
