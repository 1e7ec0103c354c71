//! Quantises a checkpoint's matrices once, and keeps them in the user's cache.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use aloi_model::Progress;
use anyhow::{Context, Result};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::checkpoint::{Checkpoint, map_file};
use super::linear::{Linear, quantise, weight_limit};

/// Part of the cached file's name: raise it when the rotation or the layout changes.
const FORMAT: u32 = 1;

/// Matrices that take the same input, stacked so that one product serves them all.
pub(super) struct Stack {
    /// Each matrix's name, without `.weight`, and its number of outputs.
    pub parts: Vec<(String, usize)>,
    pub inputs: usize,
}

impl Stack {
    fn outputs(&self) -> usize {
        self.parts.iter().map(|(_, outputs)| outputs).sum()
    }

    /// In the cached file a stack is its scales, then its weights.
    fn cached_bytes(&self) -> usize {
        self.outputs() * (size_of::<f32>() + self.inputs)
    }
}

pub(super) fn load(
    checkpoint: &Checkpoint,
    stacks: &[Stack],
    cache: &Path,
    progress: &dyn Progress,
) -> Result<Vec<Linear>> {
    let path = cached_path(checkpoint, cache)?;
    let size: usize = stacks.iter().map(Stack::cached_bytes).sum();
    if !path.metadata().is_ok_and(|file| file.len() == size as u64) {
        progress.begin("Converting the model to 8 bits (once)", size as u64);
        let written = write_cache(checkpoint, stacks, &path, progress);
        progress.end();
        written?;
    }
    let cached = map_file(&path)?;
    let mut rest = &cached[..];
    let slices: Vec<&[u8]> = stacks.iter().filter_map(|stack| rest.split_off(..stack.cached_bytes())).collect();
    let unpack = |(stack, bytes): (&Stack, &[u8])| {
        let (scales, weights) = bytes.split_at(stack.outputs() * size_of::<f32>());
        let scales = scales.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
        let bias = |(name, outputs): &(String, usize)| match format!("{name}.bias") {
            name if checkpoint.has(&name) => checkpoint.vector(&name, *outputs),
            _ => Ok(vec![0.0; *outputs]),
        };
        Ok(Linear::new(weights, scales, stack.parts.iter().map(bias).collect::<Result<Vec<_>>>()?.concat()))
    };
    stacks.par_iter().zip(slices).with_max_len(1).map(unpack).collect()
}

/// Named after the checkpoint's files and their state, so changed weights are never served from an old conversion.
fn cached_path(checkpoint: &Checkpoint, cache: &Path) -> Result<PathBuf> {
    let mut hasher = Sha256::new_with_prefix(format!("{FORMAT} {}", weight_limit()));
    for path in &checkpoint.paths {
        let file = path.metadata()?;
        hasher.update(format!("{:?} {} {:?}", path.canonicalize()?, file.len(), file.modified()?));
    }
    Ok(cache.join("quantised").join(hex::encode(&hasher.finalize()[..12])))
}

fn write_cache(checkpoint: &Checkpoint, stacks: &[Stack], path: &Path, progress: &dyn Progress) -> Result<()> {
    let folder = path.parent().context("the cache is a folder")?;
    let unwritable = || format!("cannot write to {}; free some space or set ALOI_CACHE_DIR", folder.display());
    let temporary = std::fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder));
    let mut file = BufWriter::new(temporary.with_context(unwritable)?);
    for stack in stacks {
        let (mut scales, mut weights) = (Vec::new(), vec![0; stack.outputs() * stack.inputs]);
        let mut rest = weights.as_mut_slice();
        for (name, outputs) in &stack.parts {
            let tensor = checkpoint.tensor(&format!("{name}.weight"), &[*outputs, stack.inputs])?;
            let rows = rest.split_off_mut(..outputs * stack.inputs).unwrap_or_default().par_chunks_mut(stack.inputs);
            let quantise_row = |row: &mut Vec<f32>, (index, bytes): (usize, &mut [u8])| {
                checkpoint.read_row(tensor, index, row)?;
                Ok(quantise(row, weight_limit(), 0, bytes).to_le_bytes())
            };
            scales.extend(
                rows.enumerate().map_init(|| vec![0.0; stack.inputs], quantise_row).collect::<Result<Vec<_>>>()?,
            );
        }
        file.write_all(scales.as_flattened()).and_then(|()| file.write_all(&weights)).with_context(unwritable)?;
        progress.advance(stack.cached_bytes() as u64);
    }
    let file = file.into_inner().map_err(|error| error.into_error()).with_context(unwritable)?;
    file.as_file().sync_all().with_context(unwritable)?;
    file.persist(path).map(drop).with_context(unwritable)
}
