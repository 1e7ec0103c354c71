//! Text to tokens and back. Text is always text: only the chat template can produce a control token.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use serde_json::Value;
use tokenizers::{EncodeOptions, Tokenizer};

use crate::hub::read_json;

pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    /// Each control token's spelling, longest first.
    pub controls: Vec<(String, u32)>,
    /// The tokens that end a reply.
    pub ends: Vec<u32>,
}

impl Vocabulary {
    /// `size` is the number of logits, and `end_of_turn` the tokenizer's own end token.
    pub fn load(folder: &Path, size: usize, end_of_turn: &str) -> Result<Self> {
        let mut json: Value = read_json(folder, "tokenizer.json")?;
        let mut controls = Vec::new();
        for token in json["added_tokens"].as_array_mut().into_iter().flatten() {
            // Some models leave control tokens such as `<think>` unmarked, and a user's text could then spell them.
            token["special"] = true.into();
            controls.extend(token["content"].as_str().map(String::from).zip(token["id"].as_u64().map(|id| id as u32)));
        }
        controls.retain(|(spelling, _)| !spelling.is_empty());
        controls.sort_by_key(|(spelling, _)| std::cmp::Reverse(spelling.len()));

        let generation: Value = read_json(folder, "generation_config.json").unwrap_or_default();
        let configured = match &generation["eos_token_id"] {
            Value::Array(ids) => ids.as_slice(),
            id => std::slice::from_ref(id),
        };
        let named = controls.iter().filter(|(spelling, _)| spelling == end_of_turn).map(|(_, id)| *id);
        let ends: Vec<u32> = named.chain(configured.iter().filter_map(|id| Some(id.as_u64()? as u32))).collect();
        let end = *ends.first().context("the model names no token that ends a reply")?;

        let mut words = llguidance::token_bytes_from_tokenizer_json(&json).context("cannot read tokenizer.json")?;
        ensure!(words.len() <= size && ends.iter().all(|&id| (id as usize) < size), "the tokenizer is another model's");
        words.resize(size, Vec::new());
        let trie = TokTrie::from(&TokRxInfo::new(size as u32, end), &words);
        let tokenizer =
            tokenizers::from_str(&json.to_string()).map_err(|error| anyhow!("cannot read tokenizer.json: {error}"))?;
        Ok(Self { tokenizer, trie, controls, ends })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let options =
            EncodeOptions::no_specials().with_encode_special_tokens(true).without_truncation().without_padding();
        let encodings =
            self.tokenizer.encode(text, &options).wait().map_err(|error| anyhow!("cannot tokenise: {error}"))?;
        Ok(encodings.iter().flat_map(|encoding| encoding.ids()).copied().collect())
    }

    /// What a token adds to a reply. A control token adds its spelling.
    pub fn bytes(&self, token: u32) -> &[u8] {
        let bytes = self.trie.token(token);
        bytes.strip_prefix(&[TokTrie::SPECIAL_TOKEN_MARKER]).unwrap_or(bytes)
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    /// Gives tokens that spell exactly `bytes`, which `encode` does not where a tokenizer adds a space or normalises.
    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let usual = str::from_utf8(bytes).ok().and_then(|text| self.encode(text).ok());
        usual.filter(|tokens| self.trie.decode_raw(tokens) == bytes).unwrap_or_else(|| self.trie.greedy_tokenize(bytes))
    }
}
