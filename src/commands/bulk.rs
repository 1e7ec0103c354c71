//! `aloi extract --input`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use aloi_bulk::{Job, Mode, Pace, Source};
use aloi_run::{ErrorCode, Spec};
use aloi_runtime::Catalog;
use anyhow::Result;

use crate::{Status, progress};

#[derive(clap::Args)]
#[command(next_help_heading = "Many records")]
pub(super) struct Bulk {
    /// JSON Lines of {"id", "input"} (- for standard input), CSV, xlsx, or texts, PDFs and images, alone or in folders
    #[arg(long, value_name = "PATH", num_args = 1..)]
    input: Vec<PathBuf>,

    /// The column that holds the text [default: input or text]
    #[arg(long, value_name = "NAME", requires = "input")]
    column: Option<String>,

    /// The column that names each record [default: id, or else the record's number]
    #[arg(long, value_name = "NAME", requires = "input")]
    id_column: Option<String>,

    /// The sheet of a workbook [default: the one that has the column]
    #[arg(long, value_name = "NAME", requires = "input")]
    sheet: Option<String>,

    /// JSON Lines or, if it ends in .csv or .xlsx, a table [default: JSON Lines on standard output]
    #[arg(long, value_name = "FILE", requires = "input")]
    output: Option<PathBuf>,

    /// Records at once. Fewer calls are made while the host answers 429
    #[arg(long, value_name = "N", default_value = "32", requires = "input")]
    concurrency: NonZeroUsize,

    /// Only the first N records
    #[arg(long, value_name = "N", requires = "input")]
    limit: Option<usize>,

    /// Start no call once the job, over all its sittings, has spent this much
    #[arg(long, value_name = "N", requires = "input")]
    max_credits: Option<u64>,

    /// Go on with the records that have no result
    #[arg(long, requires = "output")]
    resume: bool,

    /// Go on, and run the failed records again
    #[arg(long, requires = "output")]
    retry_failed: bool,
}

impl Bulk {
    pub fn is_asked(&self) -> bool {
        !self.input.is_empty()
    }

    pub fn run(self, spec: Spec, catalog: &Catalog) -> Result<Status> {
        let Self {
            input: paths,
            column,
            id_column,
            sheet,
            output,
            concurrency,
            limit,
            max_credits,
            resume,
            retry_failed,
        } = self;
        let mode = match (retry_failed, resume) {
            (true, _) => Mode::RetryFailed,
            (false, true) => Mode::Resume,
            (false, false) => Mode::New,
        };
        let (has_journal, source) =
            (output.is_some(), Source { paths, column, id_column, sheet, output, spooled: None }.spool()?);
        let (job, bar) =
            (Job { source, spec, mode, concurrency: concurrency.get(), limit, max_credits }, progress::records(0));
        let report = |Pace { total, done, failed, credits }| {
            if !bar.is_hidden() {
                bar.update(|state| (state.set_len(total), state.set_pos(done)).1);
                bar.set_message(format!("{failed} failed  {credits} credits"));
            }
        };
        let ended = crate::block_on(job.run(catalog, report));
        bar.finish_and_clear();
        let (summary, aside) = ended??;
        eprint!("{summary}");
        if let Some(aside) = aside {
            eprintln!("The output had been changed since it was written. That version is now {}.", aside.display());
        }
        match (&summary.stopped_by, has_journal) {
            (Some(error), true) if error.code == ErrorCode::BudgetExceeded => {
                eprintln!("To go on, raise --max-credits and add --resume.")
            }
            (Some(error), true) => eprintln!("The job stopped on {error}\nOnce that is mended, add --resume."),
            (Some(error), false) => eprintln!("The job stopped on {error}"),
            (None, true) if summary.failed > 0 => eprintln!(
                "To run the failures again, add --retry-failed, with another --model or --instructions if you like."
            ),
            (None, _) => {}
        }
        Ok(Status::of(summary.failed == 0))
    }
}
