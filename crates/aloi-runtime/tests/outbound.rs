//! The guard's verdicts. No request is sent.

use aloi_runtime::{Outbound, OutboundConfig, Signed};

fn guard(allow: &[&str]) -> Outbound {
    Outbound::new(&OutboundConfig { allow: allow.iter().map(|range| range.to_string()).collect() }).unwrap()
}

#[test]
fn only_public_addresses_pass_by_default() {
    let forbidden = "127.0.0.1 127.1 2130706433 0x7f.1 0.0.0.0 localhost LOCALHOST. app.localhost 10.1.2.3 172.31.0.1 192.168.0.1 \
        169.254.169.254 168.63.129.16 100.64.0.1 224.0.0.1 255.255.255.255 [::1] [::] [::ffff:10.0.0.1] [::10.0.0.1] [fd00::1] \
        [fe80::1] [ff02::1] [64:ff9b::a00:1] [2002:a00:1::] user@127.0.0.1";
    for host in forbidden.split_whitespace() {
        assert!(guard(&[]).check(&format!("http://{host}/hook")).unwrap_err().contains("outbound.allow"), "{host}");
    }
    for host in ["example.org", "93.184.216.34", "172.32.0.1", "[2606:4700::1]", "[64:ff9b::5db8:d822]"] {
        assert!(guard(&[]).check(&format!("https://{host}/hook")).is_ok(), "{host}");
    }
    for url in ["file:///etc/hosts", "ftp://example.org", "example.org", "http://example.org/\0"] {
        assert!(guard(&[]).check(url).is_err(), "{url}");
    }
}

#[test]
fn an_exception_is_as_narrow_as_it_is_written() {
    let guard = guard(&["127.0.0.1", "10.1.0.0/16"]);
    let passes = |host| guard.check(&format!("http://{host}")).is_ok();
    assert_eq!(
        ["127.0.0.1", "localhost", "10.1.9.9", "127.0.0.2", "10.2.0.1"].map(passes),
        [true, true, true, false, false]
    );
}

#[test]
fn a_signature_is_that_of_standard_webhooks() {
    let secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
    let message = Signed { id: "msg_1", secret, body: r#"{"type":"run.succeeded"}"#.into() };
    assert_eq!(message.signature(1_800_000_000), "v1,XZwAb6NiGXqtM4+IK+df/F9+VMH1eXahh7dTVssExTg=");
}
