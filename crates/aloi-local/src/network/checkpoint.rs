//! A model's safetensors files, mapped into memory.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use memmap2::Mmap;
use safetensors::{Dtype, SafeTensors};

pub(super) struct Checkpoint {
    pub paths: Vec<PathBuf>,
    files: Vec<Mmap>,
    tensors: HashMap<String, Tensor>,
}

#[derive(Clone)]
pub(super) struct Tensor {
    file: usize,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Range<usize>,
}

impl Checkpoint {
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let is_weights = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("model") && name.ends_with(".safetensors")
        };
        let mut paths: Vec<PathBuf> =
            folder.read_dir()?.flatten().map(|entry| entry.path()).filter(is_weights).collect();
        ensure!(!paths.is_empty(), "{} has no model.safetensors", folder.display());
        paths.sort();
        let (mut files, mut tensors) = (Vec::new(), HashMap::new());
        for (index, path) in paths.iter().enumerate() {
            let map = map_file(path)?;
            let damaged = || format!("{} is damaged or incomplete; delete it and fetch it again", path.display());
            let (header, metadata) = SafeTensors::read_metadata(&map).with_context(damaged)?;
            for (name, info) in metadata.tensors() {
                let bytes = 8 + header + info.data_offsets.0..8 + header + info.data_offsets.1;
                tensors.insert(name, Tensor { file: index, dtype: info.dtype, shape: info.shape.clone(), bytes });
            }
            files.push(map);
        }
        Ok(Self { paths, files, tensors })
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<&Tensor> {
        let tensor = self.tensors.get(name).with_context(|| format!("the weights have no {name}"))?;
        ensure!(tensor.shape == shape, "{name} has the shape {:?}, where config.json implies {shape:?}", tensor.shape);
        Ok(tensor)
    }

    fn bytes(&self, tensor: &Tensor) -> &[u8] {
        &self.files[tensor.file][tensor.bytes.clone()]
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>> {
        let mut values = vec![0.0; length];
        self.read_row(self.tensor(name, &[length])?, 0, &mut values)?;
        Ok(values)
    }

    /// Fills `row` with that row of a matrix.
    pub fn read_row(&self, tensor: &Tensor, index: usize, row: &mut [f32]) -> Result<()> {
        fn widen<const N: usize>(bytes: &[u8], index: usize, row: &mut [f32], convert: impl Fn([u8; N]) -> f32) {
            let stored = &bytes.as_chunks::<N>().0[index * row.len()..][..row.len()];
            row.iter_mut().zip(stored).for_each(|(value, bytes)| *value = convert(*bytes));
        }
        let bytes = self.bytes(tensor);
        match tensor.dtype {
            Dtype::BF16 => widen(bytes, index, row, |bytes| bf16::from_le_bytes(bytes).to_f32()),
            Dtype::F16 => widen(bytes, index, row, |bytes| f16::from_le_bytes(bytes).to_f32()),
            Dtype::F32 => widen(bytes, index, row, f32::from_le_bytes),
            other => bail!("the embedded engine reads no {other:?} weights"),
        }
        Ok(())
    }
}

pub(super) fn map_file(path: &Path) -> Result<Mmap> {
    // SAFETY: aloi replaces a model's files by renaming, and never writes into them.
    #[allow(unsafe_code)]
    let map = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
    map.with_context(|| format!("cannot open {}", path.display()))
}
