use aloi_fake_host::FakeHost;
use serde_json::{Value, json};

use crate::bulk::{echo, extract};
use crate::extract::configured;
use crate::support::Folder;

/// Each record's id, with its text or its error.
fn read(folder: &Folder, flags: &[&str]) -> Value {
    let seen = |line: &Value| json!([line["id"], line["json"].get("order_id").unwrap_or(&line["error"]["message"])]);
    extract(folder, &[&["--input"], flags].concat()).lines().iter().map(seen).collect()
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let host = FakeHost::responding(echo);
    let folder = configured(&host);
    let clean = "id,Body\n007,\"Réglé, déjà; merci\nà vous\"\n8,b\n";
    let separated = |separator: &str| {
        clean
            .replace("d,B", &format!("d{separator}B"))
            .replace("7,", &format!("7{separator}"))
            .replace("8,", &format!("8{separator}"))
    };
    let variants: [Vec<u8>; 6] = [
        clean.into(),
        format!("\u{feff}Export, March\n\n;\n{};\n", separated(";")).replace('\n', "\r\n").into(),
        format!("\u{feff}{}", separated("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        clean.chars().map(|character| character as u8).collect(),
        format!("body\n{}", clean.replace("id,Body", " ID ,BODY ")).into(),
        format!("sep=|\r{}", separated("|").replace('\n', "\r")).into(),
    ];
    let expected = json!([["007", "Réglé, déjà; merci\nà vous"], ["8", "b"]]);
    for variant in variants {
        assert_eq!(read(folder.write("in.csv", &variant), &["in.csv", "--column", "body"]), expected, "{variant:?}");
    }
    let mut book = rust_xlsxwriter::Workbook::new();
    book.add_worksheet().write(0, 0, "Notes").unwrap();
    let sheet = book.add_worksheet().write(0, 0, "Export").unwrap().write_row(2, 1, ["id", "Body"]).unwrap();
    sheet
        .write_row(3, 1, ["007", "Réglé, déjà; merci\nà vous"])
        .unwrap()
        .write(5, 1, 8)
        .unwrap()
        .write(5, 2, "b")
        .unwrap();
    book.save(folder.path("in.xlsx")).unwrap();
    assert_eq!(read(&folder, &["in.xlsx", "--column", "body"]), expected);
    assert_eq!(
        read(folder.write("in.csv", "text\na, b\n\n\"c; d\"\n"), &["in.csv"]),
        json!([["1", "a, b"], ["2", "c; d"]])
    );
}

#[test]
fn an_unreadable_record_fails_alone_with_its_line() {
    let host = FakeHost::responding(echo);
    let folder = configured(&host);
    folder.write(
        "in.csv",
        [&b"id,text\r\n\r\na,\"x\r\ny\"\r\nb,\r\nc,x,y\r\nd,\xff\r\n"[..], "e,é\r\n".as_bytes()].concat(),
    );
    folder.write("in.jsonl", "{\"id\":2,\"input\":\"x\"}\n{broken\n\n{\"id\":\"c\",\"input\":3}");
    folder.write("quotes.csv", "id,text\n\n1,\"Urgent\" order\n2,\"\"\"a\"\"\"\n3,5\" disk");
    let cases = [
        ("quotes.csv", &["\"Urgent\" order", "\"a\"", "5\" disk"][..]),
        ("in.csv", &["x\ny", "line 5 of", "line 6 of", "line 7 of", "é"][..]),
        ("in.jsonl", &["x", "line 2 of", "line 4 of"]),
    ];
    for (file, starts) in cases {
        let seen = read(&folder, &[file]);
        assert!(
            starts.iter().enumerate().all(|(index, start)| seen[index][1].as_str().unwrap().starts_with(start)),
            "{seen}"
        );
    }
}

#[test]
fn a_bad_file_is_refused_before_anything_is_spent() {
    let host = FakeHost::responding(echo);
    let folder = configured(&host);
    let cases = [
        ("in.csv", "Export\nref;Message\n1;a, b, c\n2;b\n", "the columns are: ref, Message"),
        ("in.csv", "id,body\n1,a\n1,b\n", "the id \"1\""),
        ("in.csv", "id,body\n1,a\n2,\"b\n3,c\n", "line 3 is never closed"),
        ("in.csv", "id,body\n1,\"open\n2,ok\n3,\"x y\"\n", "line 2 is not closed"),
        ("in.csv", "body,body\na,b\n", "several columns"),
        ("in.jsonl", "{\"text\":\"a\"}", "the first has: text"),
        ("in.xlsx", "not a workbook", "no xlsx"),
    ];
    for (file, content, words) in cases {
        extract(folder.write(file, content), &["--input", file, "--column", "body"]).assert_error(2, words);
    }
    assert!(host.received().is_empty());
}

#[test]
fn a_folder_gives_a_record_for_each_file_but_the_jobs_own() {
    let host = FakeHost::responding(echo);
    let folder = configured(&host);
    std::fs::create_dir_all(folder.path("mail/old")).unwrap();
    folder
        .write("mail/b.txt", "b")
        .write("mail/old/a.eml", "a")
        .write("mail/.hidden", "x")
        .write("mail/c.png", b"PK\x03\x04\xe9");
    assert_eq!(
        read(&folder, &["mail"]),
        json!([
            ["mail/b.txt", "b"],
            ["mail/c.png", "c.png is not text, a PDF, or a PNG, JPEG or WebP image"],
            ["mail/old/a.eml", "a"]
        ])
    );
    for _ in 0..2 {
        assert!(
            extract(&folder, &["--input", "mail", "--output", "mail/out.csv", "--resume"]).stderr.contains("3 records")
        );
    }
}
