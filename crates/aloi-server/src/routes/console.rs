//! The console: fixed files that call the public API from the browser, so it can do nothing that a key cannot.

use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;

const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! assets {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../../console/", $name)))),*] };
}

fn serve(name: &str, content: Bytes) -> impl IntoResponse + use<> {
    let media_type = mime_guess::from_path(name).first_or_text_plain();
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    ([(header::CONTENT_TYPE, format!("{media_type}; charset=utf-8"))], headers, content)
}

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let assets = assets!(
        "api.js" "app.js" "attachments.js" "base.css" "batches.js" "dom.js" "draft.js" "format.js" "icon.svg" "json.js"
        "lists.js" "pages.css" "playground.js" "result.js" "run.js" "runs.js" "sign-in.js" "snippets.js" "source.js"
        "steps.js" "trends.js"
    );
    // Named at once, the scripts do not wait for those that import them.
    let scripts = assets.iter().filter(|(name, _)| name.ends_with(".js"));
    let links: String =
        scripts.map(|(name, _)| format!("<link rel=\"modulepreload\" href=\"/console/assets/{name}\">\n")).collect();
    let html = Bytes::from(include_str!("../../console/index.html").replace("</head>", &(links + "</head>")));
    let page = get(async move || serve("index.html", html));
    let mut router = Router::new().route("/", get(async || Redirect::temporary("/console")));
    for path in ["/console", "/console/", "/console/{*page}"] {
        router = router.route(path, page.clone());
    }
    for (name, content) in assets {
        router = router.route(&format!("/console/assets/{name}"), get(async move || serve(name, content.into())));
    }
    router
}
