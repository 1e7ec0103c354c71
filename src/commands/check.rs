use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use aloi_schema::{Conforming, Rejection, Report, Resultat, Schema};
use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::input::{Shape, read_fields, read_text};
use crate::{Status, print_json};

/// Judge a model's reply against a schema, with no model call
///
/// Fences, prose, trailing commas and other lossless faults are repaired and listed. A reply that is cut short,
/// ambiguous or wrong is refused with its reason.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("shape").required(true), after_help = "\
Examples:
  aloi check --schema order.json reply.txt
  echo '{\"nom\": \"Alice\"}' | aloi check --fields fields.json
  aloi check --cases cases.jsonl")]
pub(crate) struct Args {
    #[command(flatten)]
    shape: Shape,

    /// JSON Lines of {"schema", "reply"}, one verdict for each; with no reply, the schema alone is judged
    #[arg(long, value_name = "FILE", group = "shape", conflicts_with = "file")]
    cases: Option<PathBuf>,

    /// Repair nothing: the reply must be conforming JSON as it stands
    #[arg(long)]
    strict: bool,

    /// The reply [default: standard input]
    file: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Case<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    schema: &'a RawValue,
    #[serde(default, deserialize_with = "never_null")]
    reply: Option<String>,
}

/// A null reply would otherwise pass unjudged.
fn never_null<'de, D: serde::Deserializer<'de>>(reply: D) -> Result<Option<String>, D::Error> {
    String::deserialize(reply).map(Some)
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let mut output = BufWriter::new(std::io::stdout().lock());
    let status = if let Some(cases) = &args.cases {
        check_cases(args, cases, &mut output)?
    } else if let Some(fields) = &args.shape.fields {
        let resultat = read_fields(fields)?.valider(&read_text(args.file.as_deref())?);
        print_json(&mut output, &resultat)?;
        Status::of(matches!(resultat, Resultat::Valide(_)))
    } else {
        let verdict = args.read(&args.shape.schema()?, &read_text(args.file.as_deref())?);
        print_json(&mut output, &Report(&verdict))?;
        Status::of(verdict.is_ok())
    };
    output.flush()?;
    Ok(status)
}

impl Args {
    fn read(&self, schema: &Schema, reply: &str) -> Result<Conforming, Rejection> {
        if self.strict { schema.read_strict(reply) } else { schema.read(reply) }
    }
}

#[derive(serde::Serialize)]
struct Line<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a RawValue>,
    #[serde(flatten)]
    verdict: T,
}

fn check_cases(args: &Args, path: &Path, output: &mut impl Write) -> Result<Status> {
    let text = read_text(Some(path))?;
    let refusal =
        |reason: &str, message: String| json!({"valid": false, "reason": reason, "message": message, "violations": []});
    // Cases that share a schema usually follow each other.
    let (mut status, mut last) = (Status::Conforms, None);
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let Case { id, schema, reply } = match serde_json::from_str(line) {
            Ok(case) => case,
            Err(error) => {
                let problem = error.to_string().replace(" at line 1 ", " at ");
                let message =
                    format!("line {number} of {} is not {{\"schema\", \"reply\"}}: {problem}", path.display());
                eprintln!("aloi: {message}");
                print_json(output, &refusal("case", message))?;
                status = Status::BadUsage;
                continue;
            }
        };
        last.take_if(|(source, _)| *source != schema.get());
        let (_, admitted) = last.get_or_insert_with(|| (schema.get(), Schema::from_text(schema.get())));
        let conforms = match (admitted, reply) {
            (Err(error), _) => {
                print_json(output, &Line { id, verdict: refusal("schema", error.to_string()) }).map(|()| false)
            }
            (Ok(_), None) => print_json(output, &Line { id, verdict: json!({"valid": true}) }).map(|()| true),
            (Ok(schema), Some(reply)) => {
                let verdict = args.read(schema, &reply);
                print_json(output, &Line { id, verdict: Report(&verdict) }).map(|()| verdict.is_ok())
            }
        };
        status = status.max(Status::of(conforms?));
    }
    Ok(status)
}
