use std::collections::BTreeSet;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use aloi_bulk::{Case, Score, evaluate};
use aloi_run::Spec;
use aloi_runtime::Catalog;
use anyhow::{Result, ensure};

use crate::input::read_schema;
use crate::run_flags::RunFlags;
use crate::{Status, print_json, progress};

const SHOWN_PATHS: usize = 20;

/// Compare models on labelled cases: accuracy, conformance, corrections, cost and latency
#[derive(clap::Args)]
#[command(after_help = "\
A case is a line of JSON:
  {\"id\": \"a\", \"input\": \"Order A-17 came to 12.\", \"expect\": {\"order_id\": \"A-17\", \"total\": 12}}

Example:
  aloi eval --cases cases.jsonl --schema order.json --model openai/NAME anthropic/NAME --min-accuracy 0.9")]
pub(crate) struct Args {
    /// JSON Lines, each with `input` or `file`, and `expect` or `accept`
    #[arg(long, value_name = "FILE")]
    cases: PathBuf,

    /// For the cases that have no `schema` of their own
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,

    /// The models to compare [default: the default model]
    #[arg(long, value_name = "ID", num_args = 1..)]
    model: Vec<String>,

    /// Exit with 1 if a model gets a smaller share of the fields right, and else with 0; such as 0.9
    #[arg(long, value_name = "X")]
    min_accuracy: Option<f64>,

    /// Print a line of JSON for each model, with every path and every miss
    #[arg(long)]
    json: bool,

    /// Cases at once
    #[arg(long, value_name = "N", default_value = "16")]
    concurrency: NonZeroUsize,

    #[command(flatten)]
    run: RunFlags,
}

pub(crate) fn run(args: Args, catalog: &Catalog) -> Result<Status> {
    ensure!(
        args.min_accuracy.is_none_or(|share| (0.0..=1.0).contains(&share)),
        "--min-accuracy must be from 0 to 1, such as 0.9"
    );
    let (cases, settings) =
        (Case::read_all(&args.cases, args.schema.as_deref().map(read_schema).transpose()?)?, args.run.settings()?);
    let ids = if args.model.is_empty() { vec![catalog.default_model().to_owned()] } else { args.model };
    let models = ids.iter().map(|id| catalog.choose(id)).collect::<Result<Vec<_>, _>>()?;
    let (bar, mut scores) = (progress::records((cases.len() * models.len()) as u64), Vec::new());
    let scored = crate::block_on(async {
        for model in models {
            bar.set_message(model.id.clone());
            let spec = Spec::new(Default::default(), None, model, settings.clone());
            scores.push(evaluate(&cases, &spec, args.concurrency.get(), catalog, || bar.inc(1)).await?);
        }
        anyhow::Ok(())
    });
    bar.finish_and_clear();
    // What was paid for is shown, even if a later model's host refuses.
    let output = &mut std::io::stdout().lock();
    if args.json || scores.is_empty() {
        scores.iter().try_for_each(|score| print_json(output, score))?;
    } else {
        print_tables(output, &scores)?;
    }
    scored??;
    let passes = |score: &Score| {
        args.min_accuracy.map_or(score.conforming == score.cases, |least| score.tally.accuracy >= least)
    };
    for (score, least) in scores.iter().filter(|score| !passes(score)).zip(args.min_accuracy.into_iter().cycle()) {
        eprintln!(
            "aloi: {} gets {} of the fields right, under the {} asked for",
            score.model,
            percent(score.tally.accuracy),
            percent(least)
        );
    }
    Ok(Status::of(scores.iter().all(passes)))
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn print_tables(output: &mut impl Write, scores: &[Score]) -> std::io::Result<()> {
    let header =
        ["MODEL", "ACCURACY", "CONFORMING", "CORRECTIONS", "CREDITS", "MEDIAN MS", "P95 MS"].map(String::from).into();
    let row = |score: &Score| {
        let counts = [score.corrections, score.usage.credits, score.median_latency_ms, score.p95_latency_ms]
            .map(|count| count.to_string());
        [score.model.clone(), percent(score.tally.accuracy), format!("{}/{}", score.conforming, score.cases)]
            .into_iter()
            .chain(counts)
            .collect()
    };
    print_table(output, [header].into_iter().chain(scores.iter().map(row)).collect())?;
    let mut paths: Vec<&String> =
        scores.iter().flat_map(|score| score.paths.keys()).collect::<BTreeSet<_>>().into_iter().collect();
    let tallies = |path| scores.iter().map(move |score| score.paths.get(path).copied().unwrap_or_default());
    paths.sort_by_key(|path| std::cmp::Reverse(tallies(*path).map(|tally| tally.fields - tally.right).sum::<u64>()));
    let header = ["PATH".into()].into_iter().chain(scores.iter().map(|score| score.model.clone())).collect();
    let row = |path| {
        let cells = tallies(path).map(|tally| format!("{} of {}", percent(tally.accuracy), tally.fields));
        [String::as_str(path).replace(char::is_control, " ")].into_iter().chain(cells).collect()
    };
    writeln!(output)?;
    print_table(output, [header].into_iter().chain(paths.iter().copied().take(SHOWN_PATHS).map(row)).collect())?;
    if paths.len() > SHOWN_PATHS {
        eprintln!("These are the {SHOWN_PATHS} paths with the most misses, of {}; --json gives them all.", paths.len());
    }
    Ok(())
}

fn print_table(output: &mut impl Write, rows: Vec<Vec<String>>) -> std::io::Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in &rows {
        let rest: String =
            row.iter().enumerate().skip(1).map(|(column, cell)| format!("  {cell:>0$}", width(column))).collect();
        writeln!(output, "{:1$}{rest}", row[0], width(0))?;
    }
    Ok(())
}
