use aloi_fake_host::{Answer, FakeHost};
use reqwest::Method;
use serde_json::{Value, json};

use crate::server::*;

async fn attaching(turn: Answer) -> (Server, Value) {
    let host = FakeHost::scripted([turn, Answer::text(ANSWER)]);
    let server = Server::on(&host).await;
    let run = server.run(json!({"input": "x", "tools": [{"type": "files"}, {"type": "charts"}]})).await;
    (server, run)
}

#[tokio::test]
async fn a_file_is_a_download_and_goes_with_its_run() {
    let content = "<script>é\0</script>";
    let (server, run) =
        attaching(Answer::text("").call("create_file", json!({"name": "../é\"\r\nx: y.html", "content": content})))
            .await;
    let file = &run["output"]["files"][0];
    assert_eq!(
        json!([file["name"], file["media_type"], file["size"]]),
        json!(["__é___x_ y.html", "text/html", content.len()])
    );
    let download = server.get(file["url"].as_str().unwrap()).await;
    let header = |name| download.headers[name].to_str().unwrap();
    assert!(
        download.text == content
            && header("content-disposition").starts_with("attachment")
            && header("content-security-policy").contains("sandbox")
    );
    server.send(Method::DELETE, &path(&run, ""), "").await.data(200);
    server.get(file["url"].as_str().unwrap()).await.assert_error(404, "not_found", "file");
}

#[tokio::test]
async fn each_chart_is_drawn_and_its_labels_stay_text() {
    let chart = |kind: &str, values: Value| json!({"type": kind, "title": "<script>\u{1}", "labels": ["<b>", "&"], "x": [1, 1], "series": [{"values": values}]});
    let drawable = [json!([1, 2]), json!([1e-300, 0]), json!([1e18, 1e18])];
    let charts = ["bar", "line", "pie", "scatter"]
        .into_iter()
        .flat_map(|kind| drawable.clone().map(|values| chart(kind, values)));
    let refused = [chart("bar", json!([1])), chart("pie", json!([1, -1])), chart("line", json!([1, 1e300]))];
    let (server, run) =
        attaching(charts.chain(refused).fold(Answer::text(""), |turn, chart| turn.call("create_chart", chart))).await;
    assert_eq!(run["output"]["charts"].as_array().unwrap().len(), 12);
    for chart in run["output"]["charts"].as_array().unwrap() {
        let svg = server.get(chart["url"].as_str().unwrap()).await.text;
        assert!(
            svg.contains("&lt;script&gt;") && !["<script", "<b>", "\u{1}", "NaN"].iter().any(|mark| svg.contains(mark)),
            "{svg}"
        );
    }
}
