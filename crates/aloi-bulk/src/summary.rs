//! What a job came to.

use std::fmt;

use aloi_run::{Cause, RunError, Totals};

use crate::Line;

/// More would bury the ones worth fixing.
const MAX_GROUPS: usize = 1000;
const SHOWN_GROUPS: usize = 10;

#[derive(Default)]
pub struct Summary {
    pub succeeded: u64,
    pub failed: u64,
    /// Of the results that stand. Those that were run again cost more.
    pub usage: Totals,
    /// All that the job has spent.
    pub credits: u64,
    /// Why some records were left unfinished.
    pub stopped_by: Option<RunError>,
    groups: Vec<Group>,
}

struct Group {
    cause: Cause,
    count: u64,
    /// The first such record's id and message.
    example: String,
}

impl Summary {
    pub(crate) fn add(&mut self, line: &Line<'_>) {
        self.usage = self.usage.plus(line.usage);
        let Some(error) = &line.error else { return self.succeeded += 1 };
        self.failed += 1;
        for (cause, message) in Cause::of(error) {
            match self.groups.iter().position(|group| group.cause == cause) {
                Some(index) => self.groups[index].count += 1,
                None if self.groups.len() < MAX_GROUPS => {
                    self.groups.push(Group {
                        cause,
                        count: 1,
                        example: format!("id {:.80}: {message:.200}", line.id.get()),
                    });
                }
                None => {}
            }
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { succeeded, failed, credits, .. } = self;
        writeln!(f, "{} records: {succeeded} succeeded, {failed} failed; {credits} credits", succeeded + failed)?;
        let mut groups: Vec<&Group> = self.groups.iter().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.count));
        for Group { cause, count, example } in groups.iter().take(SHOWN_GROUPS) {
            let detail = match (&cause.keyword, cause.path.as_deref().filter(|path| !path.is_empty()), cause.reason) {
                (Some(keyword), path, _) => format!(", {keyword} at {}", path.unwrap_or("the root")),
                (None, _, Some(reason)) => format!(", {}", serde_json::json!(reason).as_str().unwrap_or_default()),
                (None, _, None) => String::new(),
            };
            // Paths and messages may quote a model.
            writeln!(
                f,
                "{}",
                format!("{count:>7}  {}{detail} (such as {example})", cause.code).replace(char::is_control, " ")
            )?;
        }
        match groups.len().saturating_sub(SHOWN_GROUPS) {
            0 => Ok(()),
            more => writeln!(f, "         and {more} more causes"),
        }
    }
}
