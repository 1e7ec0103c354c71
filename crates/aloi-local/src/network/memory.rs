//! The keys and values of a sequence's tokens. Blocks are shared between sequences that start alike, and copied
//! when one of them writes.

use std::sync::Arc;

use super::Architecture;

/// Tokens in a block: two of the widest vectors.
pub(super) const BLOCK: usize = 32;

/// For each layer and head, a block holds keys as `[dimension][token]`, then values as `[token][dimension]`. Both
/// let attention run along vectors with no sum across one.
#[derive(Clone, Default)]
pub(crate) struct Memory {
    blocks: Vec<Arc<Vec<f32>>>,
    len: usize,
}

impl Architecture {
    /// A head's values are padded to whole vectors.
    pub(super) fn value_width(&self) -> usize {
        self.head_width.next_multiple_of(BLOCK)
    }

    fn head_floats(&self) -> usize {
        BLOCK * (self.head_width + self.value_width())
    }

    pub fn memory_bytes_per_token(&self) -> usize {
        self.layers * self.kv_heads * self.head_floats() / BLOCK * size_of::<f32>()
    }
}

impl Memory {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
        self.blocks.truncate(self.len.div_ceil(BLOCK));
    }

    pub(super) fn grow(&mut self, shape: &Architecture, tokens: usize) {
        self.len += tokens;
        let floats = shape.layers * shape.kv_heads * shape.head_floats();
        self.blocks.resize_with(self.len.div_ceil(BLOCK), || Arc::new(vec![0.0; floats]));
    }

    /// Stores one layer of the last tokens. `row` gives the keys and values of the nth of them, for all heads.
    pub(super) fn store<'a>(
        &mut self,
        shape: &Architecture,
        layer: usize,
        tokens: usize,
        row: impl Fn(usize) -> (&'a [f32], &'a [f32]),
    ) {
        let (first, width) = (self.len - tokens, shape.head_width);
        for (index, block) in self.blocks.iter_mut().enumerate().skip(first / BLOCK) {
            let heads = Arc::make_mut(block).chunks_mut(shape.head_floats()).skip(layer * shape.kv_heads);
            for (head, stored) in heads.take(shape.kv_heads).enumerate() {
                let (stored_keys, stored_values) = stored.split_at_mut(BLOCK * width);
                for position in first.max(index * BLOCK)..self.len.min((index + 1) * BLOCK) {
                    let ((keys, values), slot) = (row(position - first), position % BLOCK);
                    let keys = &keys[head * width..][..width];
                    stored_keys.chunks_exact_mut(BLOCK).zip(keys).for_each(|(tokens, key)| tokens[slot] = *key);
                    stored_values[slot * shape.value_width()..][..width]
                        .copy_from_slice(&values[head * width..][..width]);
                }
            }
        }
    }

    /// The keys and values of one head, block by block.
    pub(super) fn head(&self, shape: &Architecture, layer: usize, head: usize) -> Vec<(&[f32], &[f32])> {
        let start = (layer * shape.kv_heads + head) * shape.head_floats();
        self.blocks
            .iter()
            .map(|block| block[start..][..shape.head_floats()].split_at(BLOCK * shape.head_width))
            .collect()
    }
}
