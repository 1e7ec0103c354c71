//! JSON Lines.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use aloi_source::{Input, Part, SentPart};
use anyhow::{Result, bail};
use serde_json::value::RawValue;

use super::decode::{NOT_UTF8, open};
use super::{Reading, is_named, text_id};

fn parts(json: &RawValue) -> Result<Input, String> {
    let part = |sent| match sent {
        SentPart::Text(text) => Ok(Part::Text { name: None, text }),
        SentPart::Inline { name, bytes } => Ok(Part::from_file(name, bytes)),
        SentPart::Stored { .. } => Err("names a file's id, which only a server has".into()),
    };
    SentPart::read_all(json.get())?.into_iter().map(part).collect::<Result<_, _>>().map(Input)
}

pub(super) fn read(mut reading: Reading<'_>) -> Result<()> {
    let source = reading.source;
    let (column, id_column) =
        (source.column.as_deref().unwrap_or("input"), source.id_column.as_deref().unwrap_or("id"));
    // The fields of the first object, until one has those that were asked for.
    let (mut unknown, mut is_known) = (None, false);
    for (number, line) in (1..).zip(BufReader::new(open(reading.path, None)?).split(b'\n')) {
        let line = line?;
        let members = match str::from_utf8(&line).map(|line| line.trim_start_matches('\u{feff}')) {
            Ok(line) if line.trim().is_empty() => continue,
            Ok(line) => serde_json::from_str::<BTreeMap<String, &RawValue>>(line)
                .map_err(|error| format!("it is not a JSON object ({})", error.to_string().replace(" line 1 ", " "))),
            Err(_) => Err(NOT_UTF8.into()),
        };
        let members = match members {
            Ok(members) => members,
            Err(problem) => {
                // Its number could be another record's id.
                reading.give(
                    Some(text_id(&format!("{}:{number}", reading.path.display()))),
                    Err(problem),
                    ("line", number),
                )?;
                continue;
            }
        };
        let field = |name| {
            members.get(name).or_else(|| members.iter().find(|(key, _)| is_named(key, name)).map(|(_, value)| value))
        };
        let (id, input) = (field(id_column).filter(|id| id.get() != "null"), field(column));
        is_known |= input.is_some() && (id.is_some() || source.id_column.is_none());
        unknown.get_or_insert_with(|| {
            (if input.is_none() { column } else { id_column }, members.keys().cloned().collect::<Vec<_>>())
        });
        let input = input.ok_or_else(|| format!("it has no field `{column}`"));
        let input = input.and_then(|input| parts(input).map_err(|problem| format!("`{column}` {problem}")));
        let id = id.map(|id| {
            serde_json::from_str::<String>(id.get()).map_or_else(|_| (*id).to_owned(), |text| text_id(&text))
        });
        reading.give(id, input, ("line", number))?;
    }
    match unknown.filter(|_| !is_known) {
        Some((name, fields)) => bail!(
            "no line has a field `{name}`; the first has: {}. Name one with --column or --id-column",
            fields.join(", ")
        ),
        None if !is_known && reading.count > 0 => {
            bail!("no line is a JSON object; write one {{\"id\", \"input\"}} on each line")
        }
        None => Ok(()),
    }
}
