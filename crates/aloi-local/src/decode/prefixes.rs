//! The keys and values of recent prompts, so that a new one is read only from where it differs.

use std::collections::VecDeque;

use super::shared_length;
use crate::network::Memory;

const MAX_PROMPTS: usize = 8;
/// The newest prompt is kept whatever its size: its correction may follow.
const MAX_BYTES: usize = 1 << 30;

pub(crate) struct Prefixes {
    /// Newest first.
    prompts: VecDeque<(Vec<u32>, Memory)>,
    token_bytes: usize,
}

impl Prefixes {
    pub fn new(token_bytes: usize) -> Self {
        Self { prompts: VecDeque::new(), token_bytes }
    }

    /// The memory of the longest known start of `tokens`.
    pub(super) fn longest(&self, tokens: &[u32]) -> Memory {
        let matches = self.prompts.iter().map(|(known, memory)| (shared_length(known, tokens), memory));
        matches.max_by_key(|(length, _)| *length).map_or_else(Memory::default, |(length, memory)| {
            let mut memory = memory.clone();
            memory.truncate(length);
            memory
        })
    }

    pub(super) fn keep(&mut self, tokens: &[u32], memory: &Memory) {
        let mut memory = memory.clone();
        memory.truncate(tokens.len());
        self.prompts.retain(|(known, _)| !tokens.starts_with(known));
        self.prompts.push_front((tokens.to_vec(), memory));
        let mut bytes = 0;
        let fitting = self.prompts.iter().take(MAX_PROMPTS).take_while(|(known, _)| {
            bytes += known.len() * self.token_bytes;
            bytes <= MAX_BYTES
        });
        self.prompts.truncate(fitting.count().max(1));
    }
}
