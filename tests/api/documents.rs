use aloi_fake_host::{Answer, FakeHost};
use reqwest::Method;
use serde_json::{Value, json};

use crate::server::*;

const SCAN: &[u8] = include_bytes!("../documents/scan.pdf");

#[tokio::test]
async fn real_pdfs_are_read_in_order_and_evidence_gives_the_page() {
    let output = json!({"buyer": "Hélène Dupré", "count": 2, "price": 450, "payee": "Benjamin Okafor", "total": 45000, "due": "2026-04-02", "run_together": 2450});
    let host = FakeHost::scripted([Answer::text(output)]);
    let server = Server::on(&host).await;
    for pdf in [PDF, include_bytes!("../documents/libreoffice.pdf")] {
        let body = json!({"input": [file_part("a.txt", pdf)], "output_schema": {"type": "object"}, "output_mode": "direct", "evidence": true});
        let pages: Value = server.run(body).await["output"]["evidence"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["page"].clone())
            .collect();
        let sent = host.received().pop().unwrap().body["messages"][1]["content"].take();
        let text = sent.as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
        let passages = [
            "Émise le 3 mars 2026 à l’attention d’Hélène Dupré, pour une œuvre efficace et fiable.",
            "Chêne massif 2 450,00 Pose à domicile 7 6 300,00",
            "by transfer to the office of Benjamin Okafor in Lyon. Second, goods remain our property until they are paid",
        ];
        assert!(passages.iter().all(|passage| text.contains(passage)), "{sent}");
        assert!(sent.as_str().unwrap().contains("Livraison\t\t99¹"), "{sent}");
        assert_eq!(pages, json!([1, 1, 1, 2, 3, 3, null]), "{sent}");
    }
}

#[tokio::test]
async fn each_protocol_sends_files_whole_to_a_model_that_takes_them() {
    for (kind, marks) in KINDS.into_iter().zip([
        ["file_data", "image_url"],
        ["input_file", "input_image"],
        ["document", "image/png"],
        ["inlineData", "image/png"],
    ]) {
        let (host, scan) = (FakeHost::responding(obliging), file_part("a", SCAN));
        let input = json!([{"type": "text", "text": "Read these."}, scan, file_part("b", PNG), file_part("c", b"d\xe9j\xe0 r\xe9gl\xe9")]);
        let run =
            Server::of_kind(kind, &host, "", "").await.run(order(json!({"model": "acme/dear", "input": input}))).await;
        assert_eq!(run["status"], "succeeded");
        for sent in host.received().iter().map(|request| request.body.to_string()) {
            assert!(
                marks
                    .iter()
                    .chain(&["Read these.", "déjà réglé", scan["data"].as_str().unwrap()])
                    .all(|mark| sent.contains(mark)),
                "{sent}"
            );
        }
    }
}

fn pdf_of(pages: usize, content: &str) -> Vec<u8> {
    let kids: String = (0..pages).map(|page| format!("{} 0 R ", 4 + page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {pages} >>"),
        format!("<< /Subtype /Form /Length {} >>\nstream\n{content}\nendstream", content.len()),
    ];
    objects.resize(3 + pages, "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 9 9] /Contents 3 0 R /Resources << /XObject << /Self 3 0 R >> >> >>".into());
    let (mut pdf, mut table) = ("%PDF-1.4\n".to_owned(), String::new());
    for (number, object) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", pdf.len());
        pdf += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let size = objects.len() + 1;
    format!("{pdf}xref\n0 {size}\n0000000000 65535 f \n{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF", pdf.len()).into()
}

#[tokio::test]
async fn a_file_that_cannot_be_used_fails_its_own_run_unbilled() {
    let host = FakeHost::responding(obliging);
    let server = Server::on(&host).await;
    let cases: [(&[u8], &str, &str); 8] = [
        (&PDF[..PDF.len() / 2], "input_unreadable", "broken"),
        (&pdf_of(1, "BT /Missing 9 Tf (a) Tj ET"), "input_unreadable", "broken"),
        (&pdf_of(1, "/Self Do"), "input_unreadable", "broken"),
        (include_bytes!("../documents/encrypted.pdf"), "input_unreadable", "encrypted"),
        (&pdf_of(501, ""), "input_too_long", "501 pages"),
        (SCAN, "input_unsupported", "scan"),
        (PNG, "input_unsupported", "images = true"),
        (b"PK\x03\x04\0", "input_unsupported", "not text"),
    ];
    for (bytes, code, words) in cases {
        let error = server.run(order(json!({"input": [file_part("a.pdf", bytes)]}))).await["error"].take();
        assert!(error["code"] == code && error["message"].as_str().unwrap().contains(words), "{error}");
    }
    assert!(host.received().is_empty());
    for part in [
        json!({"type": "file", "data": "https://example.org/a.pdf"}),
        json!({"type": "file", "url": "x"}),
        json!({"type": "text", "text": ""}),
    ] {
        server.post("/v1/runs", json!({"input": [part]})).await.assert_error(400, "invalid_parameter", "input");
    }
}

#[tokio::test]
async fn a_file_is_kept_once_and_for_as_long_as_a_run_has_it() {
    let host = FakeHost::scripted([Answer::error(400, "", "no")]);
    let server = Server::configured(&host, ON_SQLITE, "").await;
    let upload = server.post("/v1/files?name=a.txt", "in confidence").await.data(201);
    let (route, part) =
        (format!("/v1/files/{}", upload["id"].as_str().unwrap()), json!({"type": "file", "id": upload["id"]}));
    assert_eq!((&server.get(&route).await.data(200), &upload["media_type"]), (&upload, &json!("text/plain")));
    server.account("other").post("/v1/runs", json!({"input": [part]})).await.assert_error(404, "not_found", "file");
    let inputs = json!([{"input": [part]}, {"input": [file_part("b.txt", b"in confidence")]}]);
    let batch = server.ended(&server.post("/v1/batches", json!({"inputs": inputs})).await.data(202)).await;
    let copies = || {
        let files = ["aloi.db", "aloi.db-wal"].map(|name| std::fs::read(server.folder.path(name)).unwrap());
        String::from_utf8_lossy(&files.concat()).matches("in confidence").count()
    };
    server.send(Method::DELETE, &route, "").await.data(200);
    assert_eq!(copies(), 1);
    host.script([Answer::text(ANSWER)]);
    server.ended(&server.post(&path(&batch, "/retry"), "").await.data(202)).await;
    assert_eq!(
        host.received().iter().filter(|request| request.body["messages"][0]["content"] == "in confidence").count(),
        2
    );
    for run in server.items("/v1/runs").await {
        server.send(Method::DELETE, &path(&run, ""), "").await.data(200);
    }
    assert_eq!(copies(), 0);
}
