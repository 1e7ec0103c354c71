//! One decoder for Llama, SmolLM2, Mistral, Qwen2 and Qwen3. A pass takes any number of tokens from any number of
//! sequences, and gives logits only where they are asked for.

mod architecture;
mod attention;
mod checkpoint;
mod linear;
mod memory;
mod weights;

use std::path::Path;

use aloi_model::Progress;
use anyhow::{Context, Result};
use rayon::prelude::*;
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_vecmath::{Silu, SumSquare};

pub(crate) use architecture::Architecture;
use attention::Attention;
use checkpoint::{Checkpoint, Tensor};
use linear::{Activations, Linear, rows_per_task};
pub(crate) use memory::Memory;
use weights::Stack;

const EMBEDDINGS: &str = "model.embed_tokens";

pub struct Network {
    pub(crate) shape: Architecture,
    checkpoint: Checkpoint,
    embeddings: Tensor,
    layers: Vec<Layer>,
    final_norm: Vec<f32>,
    head: Linear,
}

struct Layer {
    attention_norm: Vec<f32>,
    query_key_value: Linear,
    /// Qwen3 normalises each head's query and key.
    head_norms: Option<[Vec<f32>; 2]>,
    attention_out: Linear,
    mlp_norm: Vec<f32>,
    gate_up: Linear,
    down: Linear,
}

/// One sequence's share of a pass.
pub(crate) struct Feed<'a> {
    pub memory: &'a mut Memory,
    pub tokens: Vec<u32>,
    /// How many of the last tokens need logits.
    pub outputs: usize,
}

impl Network {
    /// Loads the model in `folder`, keeping its 8-bit form under `cache`.
    pub fn load(folder: &Path, cache: &Path, progress: &dyn Progress) -> Result<Self> {
        let shape = Architecture::read(folder)?;
        let checkpoint = Checkpoint::in_folder(folder)?;
        let mut linears = weights::load(&checkpoint, &stacks(&shape), cache, progress)?.into_iter();
        let mut linear = || linears.next().context("one matrix for each stack");
        let head = linear()?;
        let mut layers = Vec::new();
        for layer in 0..shape.layers {
            let name = |part: &str| format!("model.layers.{layer}.{part}.weight");
            let head_norm = |part| checkpoint.vector(&name(part), shape.head_width);
            let has_head_norms = checkpoint.has(&name("self_attn.q_norm"));
            layers.push(Layer {
                attention_norm: checkpoint.vector(&name("input_layernorm"), shape.width)?,
                query_key_value: linear()?,
                head_norms: match has_head_norms {
                    true => Some([head_norm("self_attn.q_norm")?, head_norm("self_attn.k_norm")?]),
                    false => None,
                },
                attention_out: linear()?,
                mlp_norm: checkpoint.vector(&name("post_attention_layernorm"), shape.width)?,
                gate_up: linear()?,
                down: linear()?,
            });
        }
        let embeddings = checkpoint.tensor(&format!("{EMBEDDINGS}.weight"), &[shape.vocabulary, shape.width])?.clone();
        let final_norm = checkpoint.vector("model.norm.weight", shape.width)?;
        Ok(Self { shape, checkpoint, embeddings, layers, final_norm, head })
    }

    /// The logits after each token of one sequence, fed `step` tokens at a time.
    pub fn logits(&self, tokens: &[u32], step: usize) -> Result<Vec<f32>> {
        let (mut memory, mut logits) = (Memory::default(), Vec::new());
        for tokens in tokens.chunks(step) {
            logits.extend(self.pass(&mut [Feed {
                memory: &mut memory,
                tokens: tokens.to_vec(),
                outputs: tokens.len(),
            }])?);
        }
        Ok(logits)
    }

    /// Adds each feed's tokens to its memory, and gives one row of logits for each output, in order.
    pub(crate) fn pass(&self, feeds: &mut [Feed<'_>]) -> Result<Vec<f32>> {
        let width = self.shape.width;
        let (mut hidden, mut rotations, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
        for feed in feeds.iter_mut() {
            for (position, &token) in (feed.memory.len()..).zip(&feed.tokens) {
                hidden.resize(hidden.len() + width, 0.0);
                self.checkpoint.read_row(&self.embeddings, token as usize, &mut hidden[rotations.len() * width..])?;
                let angles = self.shape.rotary_frequencies.iter().map(|frequency| position as f32 * frequency);
                rotations.push(angles.map(f32::sin_cos).unzip());
            }
            wanted.extend(rotations.len() - feed.outputs..rotations.len());
            feed.memory.grow(&self.shape, feed.tokens.len());
        }
        let all: Vec<usize> = (0..rotations.len()).collect();
        for (index, layer) in self.layers.iter().enumerate() {
            let mut projected = layer.query_key_value.apply(&self.normalised(&hidden, &layer.attention_norm));
            self.rotate(layer, &mut projected, &rotations);
            let attended = self.attend(index, &projected, feeds);
            // Later tokens need only the last layer's keys and values, so the rest of it is for outputs alone.
            let rows = if index + 1 == self.layers.len() { &wanted } else { &all };
            if rows.is_empty() {
                return Ok(Vec::new());
            }
            if rows.len() < all.len() {
                hidden = rows.iter().flat_map(|row| &hidden[row * width..][..width]).copied().collect();
            }
            add(&mut hidden, &layer.attention_out.apply(&self.joined_heads(&attended, rows)));
            let mixed = self.feed_forward(layer, &hidden);
            add(&mut hidden, &mixed);
        }
        Ok(self.head.apply(&self.normalised(&hidden, &self.final_norm)))
    }

    fn normalised(&self, hidden: &[f32], weights: &[f32]) -> Activations {
        let width = self.shape.width;
        Activations::new(hidden.len() / width, width, |index, row| {
            row.copy_from_slice(&hidden[index * width..][..width]);
            normalise(row, weights, self.shape.norm_epsilon);
        })
    }

    /// Gives queries and keys their position, and queries their scale.
    fn rotate(&self, layer: &Layer, projected: &mut [f32], rotations: &[(Vec<f32>, Vec<f32>)]) {
        let Architecture { heads, kv_heads, head_width, norm_epsilon, .. } = self.shape;
        let width = projected.len() / rotations.len();
        let rows = projected.par_chunks_mut(width).zip(rotations).with_min_len(rows_per_task(width));
        rows.for_each(|(row, (sines, cosines))| {
            for (head, values) in row.chunks_mut(head_width).take(heads + kv_heads).enumerate() {
                if let Some(norms) = &layer.head_norms {
                    normalise(values, &norms[usize::from(head >= heads)], norm_epsilon);
                }
                let scale = if head < heads { (head_width as f32).sqrt().recip() } else { 1.0 };
                let (left, right) = values.split_at_mut(head_width / 2);
                for (((a, b), sine), cosine) in left.iter_mut().zip(right).zip(sines).zip(cosines) {
                    (*a, *b) = ((*a * cosine - *b * sine) * scale, (*b * cosine + *a * sine) * scale);
                }
            }
        });
    }

    /// Stores the new keys and values, and gives attention's output as `[head][token][dimension]`.
    fn attend(&self, layer: usize, projected: &[f32], feeds: &mut [Feed<'_>]) -> Vec<f32> {
        let shape = &self.shape;
        let (query_width, kv_width) = (shape.heads * shape.head_width, shape.kv_heads * shape.head_width);
        let rows: Vec<&[f32]> = projected.chunks(query_width + 2 * kv_width).collect();
        let mut first = 0;
        for feed in feeds.iter_mut() {
            feed.memory
                .store(shape, layer, feed.tokens.len(), |token| rows[first + token][query_width..].split_at(kv_width));
            first += feed.tokens.len();
        }
        let value_width = shape.value_width();
        let mut attended = vec![0.0; shape.heads * rows.len() * value_width];
        attended.par_chunks_mut(rows.len() * value_width).enumerate().for_each(|(head, mut output)| {
            let (mut rows, columns) = (rows.iter(), head * shape.head_width..(head + 1) * shape.head_width);
            for Feed { memory, tokens, .. } in feeds.iter() {
                let attention = Attention {
                    queries: rows.by_ref().take(tokens.len()).map(|row| &row[columns.clone()]).collect(),
                    first_position: memory.len() - tokens.len(),
                    blocks: memory.head(shape, layer, head / (shape.heads / shape.kv_heads)),
                    value_width,
                    output: output.split_off_mut(..tokens.len() * value_width).unwrap_or_default(),
                };
                attention.dispatch();
            }
        });
        attended
    }

    fn joined_heads(&self, attended: &[f32], rows: &[usize]) -> Activations {
        let Architecture { heads, head_width, .. } = self.shape;
        Activations::new(rows.len(), heads * head_width, |index, row| {
            for (joined, head) in row.chunks_mut(head_width).zip(attended.chunks(attended.len() / heads)) {
                joined.copy_from_slice(&head[rows[index] * self.shape.value_width()..][..head_width]);
            }
        })
    }

    fn feed_forward(&self, layer: &Layer, hidden: &[f32]) -> Vec<f32> {
        let inner = self.shape.inner_width;
        let gate_up = layer.gate_up.apply(&self.normalised(hidden, &layer.mlp_norm));
        layer.down.apply(&Activations::new(gate_up.len() / (2 * inner), inner, |index, row| {
            let (gate, up) = gate_up[index * 2 * inner..][..2 * inner].split_at(inner);
            row.copy_from_slice(gate);
            Silu {}.map_mut(row);
            row.iter_mut().zip(up).for_each(|(value, up)| *value *= up);
        }))
    }
}

/// The output head, then each layer's four products, in the order that [`Network::load`] takes them.
fn stacks(shape: &Architecture) -> Vec<Stack> {
    let Architecture { width, inner_width, .. } = *shape;
    let (query_width, kv_width) = (shape.heads * shape.head_width, shape.kv_heads * shape.head_width);
    let head = if shape.tied_embeddings { EMBEDDINGS } else { "lm_head" };
    let layers = (0..shape.layers).flat_map(|layer| {
        let stack = |inputs, parts: &[(&str, usize)]| Stack {
            parts: parts
                .iter()
                .map(|(part, outputs)| (format!("model.layers.{layer}.{part}_proj"), *outputs))
                .collect(),
            inputs,
        };
        [
            stack(width, &[("self_attn.q", query_width), ("self_attn.k", kv_width), ("self_attn.v", kv_width)]),
            stack(query_width, &[("self_attn.o", width)]),
            stack(width, &[("mlp.gate", inner_width), ("mlp.up", inner_width)]),
            stack(inner_width, &[("mlp.down", width)]),
        ]
    });
    std::iter::once(Stack { parts: vec![(head.into(), shape.vocabulary)], inputs: width }).chain(layers).collect()
}

fn normalise(values: &mut [f32], weights: &[f32], epsilon: f32) {
    let scale = (SumSquare::new(values).dispatch() / values.len() as f32 + epsilon).sqrt().recip();
    values.iter_mut().zip(weights).for_each(|(value, weight)| *value *= scale * weight);
}

fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}
