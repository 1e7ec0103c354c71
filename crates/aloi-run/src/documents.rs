//! An input's files: their text, and the form in which a model takes them.

use std::borrow::Cow;
use std::fmt::Write;

use aloi_model::{Failure, FailureKind};
use aloi_source::pdf::{self, TextLayer, Unread};
use aloi_source::{File, Input, Media, Part};

use crate::{ErrorCode, ModelChoice, RunError, Spec, Step};

pub(crate) async fn read(spec: &Spec) -> Step {
    let layers = async {
        let mut layers = Vec::new();
        for File { name, media, bytes } in spec.input.files() {
            let refusal = |code, problem: &str| RunError::new(code, format!("{name} {problem}"));
            layers.push(match media {
                Media::Other if bytes.trim_ascii().is_empty() => {
                    return Err(refusal(ErrorCode::InputUnreadable, "is empty"));
                }
                Media::Other => {
                    return Err(refusal(
                        ErrorCode::InputUnsupported,
                        "is not text, a PDF, or a PNG, JPEG or WebP image",
                    ));
                }
                Media::Image(_) => TextLayer::default(),
                Media::Pdf => {
                    let _turn = pdf::turn().await;
                    pdf::read(bytes).await.map_err(|unread| match unread {
                        Unread::Broken(problem) => refusal(ErrorCode::InputUnreadable, &problem),
                        Unread::TooLong(problem) => refusal(ErrorCode::InputTooLong, &problem),
                    })?
                }
            });
        }
        let has_text = |part: &Part| matches!(part, Part::Text { text, .. } if !text.trim().is_empty());
        let may_have_text = spec.input.0.iter().any(has_text)
            || !layers.iter().all(is_blank)
            || !spec.tools.known.is_empty()
            || spec.tools.need_listing;
        if !may_have_text && spec.schema.as_ref().is_some_and(|schema| schema.demands_evidence()) {
            return Err(RunError::new(
                ErrorCode::InputUnsupported,
                "the schema has x-evidence, and the input has no text to look in",
            ));
        }
        Ok(layers)
    };
    Step::Read { layers: layers.await }
}

fn is_blank(layer: &TextLayer) -> bool {
    layer.pages.iter().all(|page| page.trim().is_empty())
}

/// Whether a file shows things that its text does not hold.
pub(crate) fn has_pictures(layer: &TextLayer) -> bool {
    layer.scanned_page.is_some() || is_blank(layer)
}

/// Each part of the input and, for a file, its text.
pub(crate) fn parts<'a>(
    input: &'a Input,
    steps: &'a [Step],
) -> impl Iterator<Item = (&'a Part, Option<&'a TextLayer>)> {
    let mut layers =
        if let Some(Step::Read { layers: Ok(layers) }) = steps.first() { layers.iter() } else { [].iter() };
    input.0.iter().map(move |part| (part, if let Part::File(_) = part { layers.next() } else { None }))
}

/// The input as text, and the files that go with it as they are.
pub(crate) fn for_model<'a>(
    spec: &'a Spec,
    steps: &'a [Step],
    model: &ModelChoice,
) -> Result<(Cow<'a, str>, Vec<&'a File>), Failure> {
    if let [Part::Text { text, .. }] = &spec.input.0[..] {
        return Ok((text.into(), Vec::new()));
    }
    let (mut whole, mut files) = (String::new(), Vec::new());
    for (part, layer) in parts(&spec.input, steps) {
        let refusal = |problem: String| Err(Failure::new(FailureKind::InputUnsupported, problem));
        let _ = match (part, layer) {
            (Part::Text { name: None, text }, _) => write!(whole, "{text}\n\n"),
            (Part::Text { name: Some(name), text }, _) => write!(whole, "<file name={name:?}>\n{text}\n</file>\n\n"),
            (Part::File(file), _) if if file.media == Media::Pdf { model.pdf } else { model.images } => {
                files.push(file);
                write!(whole, "(The file {:?} is attached.)\n\n", file.name)
            }
            (Part::File(File { name, media: Media::Pdf, .. }), Some(layer)) if !has_pictures(layer) => {
                let pages = (1..)
                    .zip(&layer.pages)
                    .map(|(number, text)| format!("<page number=\"{number}\">\n{text}\n</page>\n"));
                write!(whole, "<file name={name:?}>\n{}</file>\n\n", pages.collect::<String>())
            }
            (Part::File(File { name, media: Media::Pdf, .. }), layer) => {
                let page = layer.and_then(|layer| layer.scanned_page).unwrap_or(1);
                return refusal(format!(
                    "page {page} of {name} is a scan with no text, which {} cannot read; use a model that has `pdf = true`",
                    model.id
                ));
            }
            (Part::File(file), _) => {
                return refusal(format!(
                    "{} is an image, which {} cannot read; use a model that has `images = true`",
                    file.name, model.id
                ));
            }
        };
    }
    whole.truncate(whole.trim_end().len());
    Ok((whole.into(), files))
}
