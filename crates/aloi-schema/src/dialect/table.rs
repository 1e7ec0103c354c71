//! What each host's structured output accepts. Whatever a host is not known to accept is left out.

use super::Mode;

/// A host's subset of JSON Schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    OpenAi,
    Azure,
    Anthropic,
    Gemini,
    Mistral,
    Groq,
    Vllm,
    LlamaCpp,
    /// Plain current JSON Schema with no union at its root, as every host takes for a tool's parameters.
    Plain,
    /// For a host that has a JSON mode and takes no schema.
    JsonOnly,
}

impl Dialect {
    pub(crate) const COUNT: usize = Self::JsonOnly as usize + 1;

    /// The tables to try in order, and the mode for a schema that is beyond them all.
    pub(super) fn tables(self) -> (&'static [(Mode, Table)], Mode) {
        match self {
            Self::OpenAi => (&[(Mode::Strict, OPENAI), (Mode::Hint, HINT)], Mode::Json),
            Self::Azure => (&[(Mode::Strict, AZURE), (Mode::Hint, HINT)], Mode::Json),
            Self::Groq => (&[(Mode::Strict, GROQ), (Mode::Hint, HINT)], Mode::Json),
            Self::Anthropic => (&[(Mode::Strict, ANTHROPIC)], Mode::Prompt),
            Self::Gemini => (&[(Mode::Strict, GEMINI)], Mode::Json),
            Self::Mistral => (&[(Mode::Strict, MISTRAL)], Mode::Json),
            Self::Vllm => (&[(Mode::Strict, VLLM)], Mode::Json),
            Self::LlamaCpp => (&[(Mode::Strict, LLAMA_CPP)], Mode::Json),
            Self::Plain => (&[(Mode::Hint, HINT)], Mode::Json),
            Self::JsonOnly => (&[], Mode::Json),
        }
    }
}

#[derive(PartialEq, Eq)]
pub(super) enum Recursion {
    Refused,
    /// A loop must cross an optional property or an array that may be empty.
    Escapable,
    Free,
}

pub(super) struct Table {
    /// How many properties may be left out of `required`. The others are sent as required and nullable.
    pub optional_properties: usize,
    /// Whether an object may have keys that it does not declare.
    pub maps: bool,
    pub any_values: bool,
    pub tuples: bool,
    pub recursion: Recursion,
    /// Whether two branches of a union may take the same value.
    pub overlapping_branches: bool,
    pub boolean_enums: bool,
    pub descriptions_beside_references: bool,
    /// The constraints that are sent as keywords. The others are told in words.
    pub keywords: &'static str,
    pub formats: &'static str,
    /// Whether bounds hold on numbers that are not integers.
    pub decimal_bounds: bool,
    /// The highest length or count of items that is sent as a keyword.
    pub highest_count: u64,
    pub properties: usize,
    pub unions: usize,
    pub enum_values: usize,
    /// Nesting, in objects and arrays.
    pub levels: usize,
    /// Whether each definition counts its levels afresh.
    pub levels_by_definition: bool,
}

const NINE_FORMATS: &str = "date-time time date duration email hostname ipv4 ipv6 uuid";

const HINT: Table = Table {
    optional_properties: usize::MAX,
    maps: true,
    any_values: true,
    tuples: false,
    recursion: Recursion::Free,
    overlapping_branches: true,
    boolean_enums: true,
    descriptions_beside_references: false,
    keywords: "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern minItems maxItems",
    formats: NINE_FORMATS,
    decimal_bounds: true,
    highest_count: u64::MAX,
    properties: usize::MAX,
    unions: usize::MAX,
    enum_values: usize::MAX,
    levels: usize::MAX,
    levels_by_definition: true,
};

const OPENAI: Table = Table {
    optional_properties: 0,
    maps: false,
    any_values: false,
    properties: 5000,
    enum_values: 1000,
    levels: 10,
    ..HINT
};

const AZURE: Table =
    Table { keywords: "", formats: "", properties: 100, levels: 5, levels_by_definition: false, ..OPENAI };

const GROQ: Table = Table { keywords: "", formats: "", overlapping_branches: false, ..OPENAI };

const ANTHROPIC: Table = Table {
    optional_properties: 24,
    maps: false,
    any_values: false,
    recursion: Recursion::Refused,
    descriptions_beside_references: true,
    keywords: "minItems",
    formats: "date-time time date duration email hostname ipv4 ipv6 uuid uri",
    highest_count: 1,
    unions: 16,
    ..HINT
};

/// Counts of items and numeric bounds use up an unpublished budget of states.
const GEMINI: Table = Table {
    tuples: true,
    recursion: Recursion::Escapable,
    boolean_enums: false,
    keywords: "minimum maximum minItems",
    formats: "date-time date time",
    highest_count: 16,
    ..HINT
};

const MISTRAL: Table = Table {
    any_values: false,
    recursion: Recursion::Refused,
    keywords: "minimum maximum minLength maxLength minItems maxItems",
    formats: "",
    ..HINT
};

/// Its grammar refuses a length beside a pattern or a format.
const VLLM: Table = Table {
    tuples: true,
    keywords: "minimum maximum exclusiveMinimum exclusiveMaximum pattern minItems maxItems",
    ..HINT
};

/// Its grammar spells out each repeat, and reads only part of the syntax of patterns.
const LLAMA_CPP: Table = Table {
    any_values: false,
    keywords: "minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems",
    formats: "date-time date time uuid",
    decimal_bounds: false,
    highest_count: 256,
    ..HINT
};
