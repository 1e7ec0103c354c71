//! Downloads, from a hub on loopback.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use aloi_fake_host::{Answer, FakeHost, tiny_model};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Folder, Ran};

/// Serves `acme/tiny`. Each of `spoilers` is applied to one download of the weights.
fn hub(spoilers: Vec<fn(&mut Vec<u8>)>) -> FakeHost {
    let folder = tempfile::tempdir().unwrap();
    tiny_model::write("llama", folder.path());
    let read =
        |entry: std::fs::DirEntry| (entry.file_name().into_string().unwrap(), std::fs::read(entry.path()).unwrap());
    let files: BTreeMap<_, _> = folder.path().read_dir().unwrap().map(Result::unwrap).map(read).collect();
    let spoilers = Arc::new(Mutex::new(spoilers.into_iter()));
    FakeHost::responding(move |request| {
        if request.path == "/api/models/acme/tiny/tree/main" {
            let entry = |(path, bytes): (_, &Vec<u8>)| json!({"path": path, "size": bytes.len(), "lfs": {"oid": hex::encode(Sha256::digest(bytes))}});
            return Answer::raw(200, files.iter().map(entry).collect::<Value>());
        }
        let Some(name) = request.path.strip_prefix("/acme/tiny/resolve/main/") else { return Answer::raw(404, "") };
        let range = request.headers.get("range").map(|range| range.to_str().unwrap());
        let from = range.map_or(0, |range| range.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap());
        let mut bytes = files[name][from..].to_vec();
        if name == "model.safetensors" {
            spoilers.lock().unwrap().next().inspect(|spoil| spoil(&mut bytes));
        }
        Answer::bytes(if from > 0 { 206 } else { 200 }, bytes)
    })
}

fn user_of(endpoint: &str) -> Folder {
    let folder = Folder::new().variable("HF_ENDPOINT", endpoint).variable("ALOI_CACHE_DIR", "cache");
    folder.write("flag.json", r#"{"type":"object","properties":{"ok":{"type":"boolean"}},"required":["ok"]}"#);
    folder
}

fn extract(folder: &Folder, model: &str) -> Ran {
    folder.run(&["extract", "--schema", "flag.json", "--model", model, "all is well"])
}

#[test]
fn a_stopped_download_goes_on_and_then_needs_no_network() {
    let hub = hub(vec![|bytes| bytes.truncate(1000)]);
    let folder = user_of(hub.origin());
    extract(&folder, "local/acme/tiny").assert_error(1, "run again to go on from there");
    assert!(extract(&folder, "local/acme/tiny").json()["ok"].is_boolean());
    assert!(
        hub.received().iter().any(|request| request.headers.get("range").is_some_and(|range| range == "bytes=1000-"))
    );
    hub.script([Answer::raw(500, "")]);
    let again = extract(&folder, "local/acme/tiny");
    assert_eq!((again.status, again.stderr.as_str(), hub.received().len()), (0, "", 0));
}

#[test]
fn damaged_weights_are_fetched_again() {
    let hub = hub(vec![|bytes| bytes[5000] ^= 1]);
    let folder = user_of(hub.origin());
    extract(&folder, "local/acme/tiny").assert_error(1, "arrived damaged");
    assert_eq!(extract(&folder, "local/acme/tiny").status, 0);
}

#[test]
fn an_unknown_model_and_no_network_each_get_one_line() {
    let hub = hub(Vec::new());
    // Bound but not listening, so that nothing else can answer there.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let nowhere = format!("http://{}", closed.local_addr().unwrap());
    for (endpoint, words) in [(hub.origin(), "no such model"), (&nowhere, "check the network")] {
        let ran = extract(&user_of(endpoint), "local/acme/other");
        ran.assert_error(1, words);
        assert_eq!(ran.stderr.lines().count(), 1);
    }
}
