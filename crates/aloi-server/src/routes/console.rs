//! The console: fixed files that call the public API from the browser, so it can do nothing that a key cannot.

use axum::Router;
use axum::http::header;
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;

const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! assets {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../../console/", $name)))),*] };
}

fn serve(name: &str, content: &'static str) -> impl IntoResponse + use<> {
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
    let page = get(async || serve("index.html", include_str!("../../console/index.html")));
    let mut router = Router::new().route("/", get(async || Redirect::temporary("/console")));
    for path in ["/console", "/console/", "/console/{*page}"] {
        router = router.route(path, page.clone());
    }
    for (name, content) in assets {
        router = router.route(&format!("/console/assets/{name}"), get(async move || serve(name, content)));
    }
    router
}
