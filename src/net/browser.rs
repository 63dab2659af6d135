//! The two ends of a login in the browser: opening a page, and taking the redirect back.

use std::collections::HashMap;
use std::io;
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use crate::config::Config;

/// How long the user has to finish a login.
pub const PATIENCE: Duration = Duration::from_secs(300);
const MAX_REQUEST: u64 = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum RedirectError {
    #[error("the login was not finished in 5 minutes")]
    TimedOut,
    #[error("the login was refused: {0}")]
    Refused(String),
}

/// Lets a caller whose errors are words for the user pass this one on with `?`.
impl From<RedirectError> for String {
    fn from(error: RedirectError) -> Self {
        error.to_string()
    }
}

/// Opens a web page with `BROWSER` or the system's opener. Callers also show the address, since
/// there may be no browser. This blocks.
pub fn open(config: &Config, url: &str) -> bool {
    let opener = if cfg!(windows) {
        "explorer"
    } else if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    };
    let words = shlex::split(config.var("BROWSER").unwrap_or(opener)).unwrap_or_default();
    let Some((program, arguments)) = words.split_first() else { return false };
    let Ok(url) = Url::parse(url) else { return false };
    ["http", "https"].contains(&url.scheme())
        && tokio::process::Command::new(program)
            .args(arguments.iter().filter(|word| *word != "%s"))
            .arg(url.as_str())
            .env_clear()
            .envs(config.child_environment())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .is_ok()
}

/// A loopback address that a login redirects to.
pub struct Callback {
    listener: TcpListener,
    path: String,
    /// The redirect URI.
    pub url: String,
}

impl Callback {
    /// Listens for `path`, which starts with `/`. Port 0 takes a free one.
    pub async fn bind(port: u16, path: &str) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let url = format!("http://localhost:{}{path}", listener.local_addr()?.port());
        Ok(Self { listener, path: path.to_owned(), url })
    }

    /// Waits for the redirect, and gives its query, which holds `code`. If there is a `state`, a
    /// redirect with any other is turned away.
    pub async fn wait(self, state: Option<&str>) -> Result<HashMap<String, String>, RedirectError> {
        // Browsers open spare connections and leave them silent.
        let mut visits = FuturesUnordered::new();
        let mut deadline = std::pin::pin!(tokio::time::sleep(PATIENCE));
        let query = loop {
            tokio::select! {
                Ok((stream, _)) = self.listener.accept() => visits.push(self.visit(stream, state)),
                Some(query) = visits.next() => if let Some(query) = query { break query },
                () = &mut deadline => return Err(RedirectError::TimedOut),
            }
        };
        match query.get("error_description").or(query.get("error")) {
            Some(cause) => Err(RedirectError::Refused(cause.clone())),
            None => Ok(query),
        }
    }

    /// Answers one connection, and gives its query if it is the redirect.
    async fn visit(
        &self,
        mut stream: TcpStream,
        state: Option<&str>,
    ) -> Option<HashMap<String, String>> {
        let mut head = Vec::new();
        while memchr::memmem::find(&head, b"\r\n\r\n").is_none() {
            let mut rest = (&mut stream).take(MAX_REQUEST - head.len() as u64);
            rest.read_buf(&mut head).await.ok().filter(|read| *read > 0)?;
        }
        let head = String::from_utf8_lossy(&head);
        let url = Url::parse(&self.url).ok()?.join(head.split(' ').nth(1)?).ok()?;
        let query: HashMap<_, _> = url.query_pairs().into_owned().collect();
        let is_ours = url.path() == self.path
            && (query.contains_key("code") || query.contains_key("error"))
            && state.is_none_or(|state| query.get("state").is_some_and(|given| given == state));
        let (status, page) = if is_ours {
            ("200 OK", "You can close this tab and go back to chatcli.")
        } else {
            ("404 Not Found", "This is not the login that chatcli is waiting for.")
        };
        let reply = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\n\
             connection: close\r\n\r\n{page}",
            page.len()
        );
        let _ = stream.write_all(reply.as_bytes()).await;
        is_ours.then_some(query)
    }
}
