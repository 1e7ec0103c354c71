//! Runs the real binary in a folder of its own.

#![allow(dead_code)]

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

pub const ORDER_SCHEMA: &str = include_str!("../../examples/order.json");
pub const ORDER: &str = r#"{"order_id":"CMD-9912","status":"shipped","total":45000}"#;
pub const SENTENCE: &str = "La commande CMD-9912 a été expédiée hier, pour un total de 45000.";

pub struct Folder {
    root: tempfile::TempDir,
    variables: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn json(&self) -> Value {
        aloi_schema::parse_value(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| aloi_schema::parse_value(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn assert_error(&self, status: i32, words: &str) {
        assert!(self.status == status && self.stdout.is_empty() && self.stderr.contains(words), "{self:?}");
    }
}

impl Folder {
    pub fn new() -> Self {
        let folder = Self { root: tempfile::tempdir().unwrap(), variables: Vec::new() };
        folder.write("order.json", ORDER_SCHEMA);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn variable(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    /// A command that inherits no key and no setting but the model cache.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let inherited = std::env::vars().map(|(name, _)| name);
        for name in inherited
            .filter(|name| (name.starts_with("ALOI_") && name != "ALOI_CACHE_DIR") || name.ends_with("_API_KEY"))
        {
            command.env_remove(name);
        }
        command.current_dir(self.root.path()).envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.pipe(arguments, "")
    }

    pub fn pipe(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut command = self.command(env!("CARGO_BIN_EXE_aloi"));
        finish(command.args(arguments), input.as_ref())
    }
}

pub fn finish(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that fails early does not read its input.
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// Runs the chosen `$ ` lines of the manual's `console` blocks, compares their output, and counts them.
pub fn run_examples(is_chosen: impl Fn(&str) -> bool) -> usize {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    let binary = PathBuf::from(env!("CARGO_BIN_EXE_aloi"));
    let path = format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let folder = Folder::new().variable("PATH", path);
    std::os::unix::fs::symlink(root.join("examples"), folder.path("examples")).unwrap();
    let pages =
        root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([root.join("README.md")]);
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let manual: String = pages.map(|page| std::fs::read_to_string(page).unwrap()).collect();
    let blocks = manual.split("```console").skip(1).map(|rest| rest.split_once("\n```\n").unwrap().0);
    let examples =
        blocks.flat_map(|block| block.split("\n$ ").skip(1)).map(|example| example.split_once('\n').unwrap());
    let check = |(command, shown): &(&str, &str)| {
        let ran = finish(folder.command("sh").args(["-c", command]), b"");
        assert_eq!(ran.stdout.trim(), shown.trim(), "{command}: {ran:?}");
    };
    examples.filter(|(command, _)| is_chosen(command)).inspect(check).count()
}
