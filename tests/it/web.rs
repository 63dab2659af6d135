//! `web_fetch` and `web_search`, against loopback servers. The address guard is a pure function,
//! and is tested as one beside its code.

use crate::mcp::use_tool;
use crate::support::http::{Response, Server};
use crate::support::*;

fn site() -> Server {
    Server::start(|request| match request.path.as_str() {
        "/page" => Response::ok(
            "text/html",
            "<style>p{}</style><script>if(a<b)hidden()</script><h1>Title</h1><p>Fish &amp; <a href='/chips'>chips</a></p><pre>a\n  b</pre>",
        ),
        "/parts" => Response::ok(
            "text/html",
            "<!-- <p>hidden --><UL><li>1 < 2<ul><li title='>'><code>x</code></ul></UL><table><tr><th>a<td>&eacute;<tr><td>c</table>",
        ),
        "/latin" => Response::ok("text/html", b"<meta charset=\"iso-8859-1\">caf\xe9"),
        "/json" => Response::ok("application/json", r#"{"a":"<b>"}"#),
        "/paper" => Response::ok("application/octet-stream", crate::tools::PDF),
        "/binary" => Response::ok("application/zip", [0; 64]),
        "/deep" => Response::ok("text/html", "<div><table>".repeat(20_000) + "bottom"),
        "/long" => Response::ok("text/plain", "é".repeat(10_000) + "the end"),
        "/endless" => Response::stream("text/plain", |body| {
            loop {
                body.send([b'x'; 1 << 16])?
            }
        }),
        "/moved" => Response::status(301).header("location", "page"),
        "/loop" => Response::status(302).header("location", "/loop"),
        "/ftp" => Response::status(302)
            .header("location", &format!("ftp://{}/", request.header("host").unwrap())),
        _ => Response::status(404).body("text/plain", "gone"),
    })
}

#[test]
fn a_loopback_address_needs_no_scheme() {
    let (world, site) = (World::new(), Server::start(|_| Response::ok("text/plain", "It runs.")));
    let address = site.url("/").replace("http://", "");
    world.model.script([call("web_fetch", json!({"url": address})), say("Good.")]);
    world.session().ask("Look");
    assert_eq!(world.model.last().last_result(), "It runs.");
}

#[test]
fn a_page_arrives_as_bounded_text() {
    let (world, site) = (World::new(), site());
    let session = world.session();
    for (path, status, said) in [
        ("/page", "completed", "# Title\n\nFish & [chips](/chips)\n\n```\na\n  b\n```"),
        ("/parts", "completed", "- 1 < 2\n  - `x`\n\n| a | é\n| c"),
        ("/latin", "completed", "café"),
        ("/json", "completed", r#"{"a":"<b>"}"#),
        ("/paper", "completed", "First line\nSecond"),
        ("/deep", "completed", "bottom"),
        ("/long", "completed", "call again with offset 16000"),
        ("/endless", "completed", "Only the first 5 MiB"),
        ("/moved", "completed", "/page]\n# Title"),
        ("/binary", "failed", "not text"),
        ("/loop", "failed", "more than 10 times"),
        ("/ftp", "failed", "Only http://"),
        ("/nothing", "failed", "HTTP 404 Not Found\ngone"),
    ] {
        let (turn, result) =
            use_tool(&world, &session, "web_fetch", json!({"url": site.url(path)}));
        assert_has(&result, said);
        assert!(result.len() < 17_000 && !result.contains("hidden"), "{path}");
        assert_eq!(
            (turn.call().status.as_str(), turn.call().kind.as_str(), turn.dialogs().len()),
            (status, "fetch", 0)
        );
    }
    assert_eq!(site.requests()[0].header("accept-encoding"), Some("identity"));
    let by_name = site.url("/long").replace("127.0.0.1", "localhost");
    assert!(
        use_tool(&world, &session, "web_fetch", json!({"url": by_name, "offset": 16_001}))
            .1
            .ends_with("éthe end")
    );
    let request = world.model.last();
    let own = array(&request.body["tools"])
        .iter()
        .filter(|tool| string(&tool["function"]["name"]).starts_with("web_"));
    assert!(own.map(|tool| tool.to_string().len()).sum::<usize>() < 600);
}

const DUCKDUCKGO: &str = r#"
<a rel="nofollow" class="result__a" href="https://duckduckgo.com/y.js?ad=1">Advert</a>
<a rel="nofollow" class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fexample.com%2Fd&amp;rut=1">Duck <b>&amp;</b> co</a>
<a class="result__snippet" href="//duckduckgo.com/l/">It&#x27;s <b>here</b></a>"#;

/// Every engine is at the one loopback server. SearXNG fails for the query `down`, and all do for `out`.
fn engines() -> (World, Server) {
    let site = Server::start(|request| {
        match (request.path.as_str(), &*request.param("q").unwrap()) {
            ("/search", "down") | (_, "out") => Response::status(500),
            ("/duck", "robot") => Response::ok("text/html", "<form>Are you human?</form>"),
            ("/search", "long") => Response::json(200, &json!({"results": " ".repeat(2 << 20)})),
            ("/search", query) => Response::json(
                200,
                &json!({"results": [{"title": query, "url": "https://example.com/s", "content": "Vec<T>"}]}),
            ),
            ("/brave", _) if request.header("x-subscription-token") == Some("brave-key") => {
                let result = json!({"title": "Brave", "url": "https://example.com/b", "description": "<strong>bold</strong>"});
                Response::json(200, &json!({"web": {"results": [result]}}))
            }
            _ => Response::ok("text/html", DUCKDUCKGO),
        }
    });
    let world = World::new()
        .env("SEARXNG_URL", site.url("/"))
        .env("BRAVE_API_KEY", "brave-key")
        .env("CHATCLI_WEBSEARCH_BRAVE_URL", site.url("/brave"))
        .env("CHATCLI_WEBSEARCH_DUCKDUCKGO_URL", site.url("/duck"));
    (world, site)
}

#[test]
fn the_sessions_engine_answers_and_auto_falls_back() {
    let (world, _site) = engines();
    let session = world.session();
    for (command, query, result) in [
        ("/websearch", "a&b=c #d", "a&b=c #d\nhttps://example.com/s\nVec<T>"),
        ("/websearch status", "down", "Brave\nhttps://example.com/b\nbold"),
        ("/websearch use searxng", "down", "The search failed. searxng: HTTP 500."),
        ("/websearch", "long", "searxng: its reply is over 2 MiB."),
        (
            "/websearch reset",
            "out",
            "The search failed. searxng: HTTP 500; brave: HTTP 500; duckduckgo: HTTP 500.",
        ),
        ("/websearch provider DuckDuckGo", "q", "Duck & co\nhttps://example.com/d\nIt's here"),
        ("/websearch", "robot", "another engine with /websearch."),
    ] {
        session.ask(command);
        let got = use_tool(&world, &session, "web_search", json!({"query": query})).1;
        assert!(got.ends_with(result) && !got.contains("Advert"), "{got}");
    }
    assert_has(
        session.client.session().ask("/websearch"),
        "**auto**: searxng, then brave, then duckduckgo",
    );
}

#[test]
fn an_engine_that_is_not_set_up_cannot_be_chosen() {
    let session = World::new().session();
    for (command, answer) in [
        ("/websearch list", "`brave`: needs `BRAVE_API_KEY`"),
        ("/websearch set searxng", "needs `SEARXNG_URL`"),
        ("/websearch set bing", "there is no engine `bing`"),
        ("/websearch", "**auto**: duckduckgo."),
    ] {
        assert_has(session.ask(command), answer);
    }
}
