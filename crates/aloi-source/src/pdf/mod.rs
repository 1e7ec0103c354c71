//! A PDF's text layer. It is read in a process of its own: a parser may panic, hang or take all memory.

mod columns;
mod layout;
mod widths;

use std::ffi::OsString;
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use pdf_extract::Document;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Given this argument, the running program must call [`serve`].
pub const COMMAND: &str = "read-pdf";
const MAX_PAGES: usize = 500;
const MAX_TEXT_BYTES: usize = 8 << 20;
const SECONDS: u64 = 20;
/// The allocator sets a gigabyte aside, whether or not it is used.
const MEMORY_BYTES: u64 = 1536 << 20;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextLayer {
    pub pages: Vec<String>,
    /// The first page, from 1, that is a picture with no text.
    pub scanned_page: Option<usize>,
}

/// In words that follow the file's name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unread {
    Broken(String),
    TooLong(String),
}

static READER: OnceLock<(OsString, Vec<OsString>)> = OnceLock::new();

/// Names the command that takes [`COMMAND`], where the running program does not: an interpreter, for instance.
pub fn set_reader(program: OsString, arguments: Vec<OsString>) {
    READER.get_or_init(|| (program, arguments));
}

fn reader_command() -> std::io::Result<Command> {
    let Some((program, arguments)) = READER.get() else {
        // On Linux this name holds even after an upgrade has replaced the file.
        return Ok(Command::new(if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe()?
        }));
    };
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

/// Waits until a core is free for one more reader.
pub async fn turn() -> Option<SemaphorePermit<'static>> {
    static READERS: LazyLock<Semaphore> =
        LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)));
    READERS.acquire().await.ok()
}

/// Dropping the future ends the reader.
pub async fn read(bytes: &[u8]) -> Result<TextLayer, Unread> {
    let reading = async {
        let mut command = tokio::process::Command::from(reader_command()?);
        // Only what a program needs in order to start: no key.
        let needed = std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH" || name == "SYSTEMROOT");
        command
            .arg(COMMAND)
            .env_clear()
            .envs(needed)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut reader = command.kill_on_drop(true).spawn()?;
        if let Some(mut input) = reader.stdin.take() {
            input.write_all(bytes).await?;
        }
        reader.wait_with_output().await
    };
    let broken = |cause: String| Err(Unread::Broken(cause));
    match tokio::time::timeout(Duration::from_secs(SECONDS), reading).await {
        Ok(Ok(output)) => serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| broken("is a broken PDF, or takes too much memory to read".into())),
        Ok(Err(error)) => broken(format!("cannot be read, since the PDF reader did not run: {error}")),
        Err(_) => broken(format!("takes over {SECONDS} s to read")),
    }
}

/// The reader's side: a PDF on standard input, and its text on standard output.
pub fn serve() -> std::io::Result<()> {
    // The limit on time holds even if nobody is left to end this process. Some systems refuse the one on memory.
    #[cfg(unix)]
    for (resource, limit) in
        [(rlimit::Resource::DATA, MEMORY_BYTES), (rlimit::Resource::CPU, SECONDS + 1), (rlimit::Resource::CORE, 0)]
    {
        let _ = resource.set(limit, limit);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    writeln!(std::io::stdout(), "{}", serde_json::to_string(&text_layer(&bytes))?)
}

fn text_layer(bytes: &[u8]) -> Result<TextLayer, Unread> {
    let broken =
        |error: &dyn std::fmt::Display| Unread::Broken(format!("is a broken PDF ({:.200})", error.to_string()));
    let mut document = Document::load_mem(bytes).map_err(|error| broken(&error))?;
    // A file that only restricts printing or copying opens with no password.
    if document.is_encrypted() && document.decrypt("").is_err() {
        return Err(Unread::Broken("is encrypted; send it without its password".into()));
    }
    let pages = document.get_pages();
    match pages.len() {
        0 => return Err(broken(&"it has no pages")),
        count if count > MAX_PAGES => {
            return Err(Unread::TooLong(format!("has {count} pages; the limit is {MAX_PAGES}")));
        }
        _ => {}
    }
    widths::expand_ranges(&mut document);
    let mut writer = layout::Writer::new(MAX_TEXT_BYTES);
    match pdf_extract::output_doc(&document, &mut writer) {
        Err(_) if writer.is_full() => return Err(Unread::TooLong(format!("has over {MAX_TEXT_BYTES} bytes of text"))),
        written => written.map_err(|error| broken(&error))?,
    }
    let is_scan = |(text, page): (&String, _)| {
        text.trim().is_empty() && document.get_page_images(page).is_ok_and(|images| !images.is_empty())
    };
    let scanned_page = writer.pages.iter().zip(pages.into_values()).position(is_scan).map(|index| index + 1);
    Ok(TextLayer { pages: writer.pages, scanned_page })
}
