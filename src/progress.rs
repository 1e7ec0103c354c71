//! A progress bar on standard error. Without a terminal, only each task's one line is written.

use std::sync::Mutex;

use aloi_runtime::Progress;
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

#[derive(Default)]
pub struct Bar(Mutex<Option<ProgressBar>>);

impl Progress for Bar {
    fn begin(&self, task: &str, bytes: u64) {
        eprintln!("{task}");
        let template = "{wide_bar} {decimal_bytes}/{decimal_total_bytes} {decimal_bytes_per_sec} {eta} left";
        let style = ProgressStyle::with_template(template).expect("a valid template");
        *self.0.lock().expect("drawing does not panic") = Some(ProgressBar::new(bytes).with_style(style));
    }

    fn advance(&self, bytes: u64) {
        self.0.lock().expect("drawing does not panic").iter().for_each(|bar| bar.inc(bytes));
    }

    fn end(&self) {
        self.0.lock().expect("drawing does not panic").take().iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// A bar over records, with their rate and the time left.
pub(crate) fn records(total: u64) -> ProgressBar {
    let rate = |state: &ProgressState, line: &mut dyn std::fmt::Write| _ = write!(line, "{:.1}", state.per_sec());
    let style =
        ProgressStyle::with_template("{wide_bar} {pos}/{len}  {rate}/s  {eta} left  {msg}").expect("a valid template");
    ProgressBar::new(total).with_style(style.with_key("rate", rate))
}
