//! A run's input.

use std::io::{self, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::Deserialize;

pub const MAX_FILE_BYTES: usize = 32 << 20;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Input(pub Vec<Part>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    /// With a name if it came as a file.
    Text {
        name: Option<String>,
        text: String,
    },
    File(File),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub name: String,
    pub media: Media,
    pub bytes: Bytes,
}

/// Told by content, never by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Media {
    Pdf,
    Image(&'static str),
    Other,
}

impl Media {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0x89, b'P', b'N', b'G', ..] => Self::Image("image/png"),
            [0xff, 0xd8, 0xff, ..] => Self::Image("image/jpeg"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::Image("image/webp"),
            _ if bytes
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(bytes)
                .trim_ascii_start()
                .starts_with(b"%PDF-") =>
            {
                Self::Pdf
            }
            _ => Self::Other,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pdf => "application/pdf",
            Self::Image(name) => name,
            Self::Other => "application/octet-stream",
        }
    }
}

impl Part {
    /// A text, a PDF or an image.
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut bytes = Vec::new();
        if std::fs::File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_FILE_BYTES {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over {MAX_FILE_BYTES} bytes")));
        }
        Ok(Self::from_file(path.file_name().unwrap_or_default().to_string_lossy().into(), bytes.into()))
    }

    pub fn from_file(name: String, bytes: Bytes) -> Self {
        let media = Media::of(&bytes);
        match (media == Media::Other)
            .then(|| crate::decode::text(&bytes))
            .flatten()
            .filter(|text| !text.trim().is_empty())
        {
            Some(text) => Self::Text { name: Some(name), text },
            None => Self::File(File { name, media, bytes }),
        }
    }

    pub fn media_type(&self) -> &'static str {
        if let Self::File(file) = self { file.media.name() } else { "text/plain" }
    }
}

impl From<String> for Input {
    fn from(text: String) -> Self {
        Self(vec![Part::Text { name: None, text }])
    }
}

impl Input {
    pub fn is_blank(&self) -> bool {
        self.0.iter().all(|part| matches!(part, Part::Text { text, .. } if text.trim().is_empty()))
    }

    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.0.iter().filter_map(|part| if let Part::File(file) = part { Some(file) } else { None })
    }
}

/// A part as a caller writes it.
#[derive(Debug)]
pub enum SentPart {
    Text(String),
    Inline { name: String, bytes: Bytes },
    Stored { id: String },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a part")]
struct Fields {
    r#type: String,
    text: Option<String>,
    name: Option<String>,
    data: Option<String>,
    id: Option<String>,
}

impl SentPart {
    const MAX_PARTS: usize = 100;
    const MAX_NAME_BYTES: usize = 255;

    /// Reads a JSON string, or a list of parts. The error follows the input's name.
    pub fn read_all(json: &str) -> Result<Vec<Self>, String> {
        if !json.starts_with('[') {
            return serde_json::from_str(json)
                .map(|text| vec![Self::Text(text)])
                .map_err(|_| "must be a string or a list of parts".into());
        }
        let parts: Vec<Fields> =
            serde_json::from_str(json).map_err(|error| format!("has a bad part: {:.200}", error.to_string()))?;
        if parts.len() > Self::MAX_PARTS {
            return Err(format!("takes at most {} parts", Self::MAX_PARTS));
        }
        let read = |(index, Fields { r#type, text, name, data, id })| {
            let part = match (r#type.as_str(), text, name, data, id) {
                ("text", Some(text), None, None, None) => Ok(Self::Text(text)),
                ("file", None, _, None, Some(id)) => Ok(Self::Stored { id }),
                ("file", None, name, Some(data), None) => Self::inline(name.unwrap_or_else(|| "file".into()), &data),
                _ => Err(
                    r#"must be {"type": "text", "text"}, {"type": "file", "name", "data"} or {"type": "file", "id"}"#
                        .into(),
                ),
            };
            part.map_err(|problem: String| format!("has a part at {index} that {problem}"))
        };
        parts.into_iter().enumerate().map(read).collect()
    }

    fn inline(name: String, data: &str) -> Result<Self, String> {
        Self::check_name(&name).map_err(|problem| format!("has a name that {problem}"))?;
        // `base64` wraps its lines.
        let digits: Vec<u8> = data.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
        match BASE64_STANDARD.decode(digits) {
            Ok(bytes) if !bytes.is_empty() => Ok(Self::Inline { name, bytes: bytes.into() }),
            _ => Err("needs its `data` in base64; a URL is never fetched".into()),
        }
    }

    pub fn check_name(name: &str) -> Result<(), String> {
        match name.len() {
            1..=Self::MAX_NAME_BYTES if !name.contains(char::is_control) => Ok(()),
            _ => Err(format!("must take 1 to {} bytes, with no control character", Self::MAX_NAME_BYTES)),
        }
    }
}
