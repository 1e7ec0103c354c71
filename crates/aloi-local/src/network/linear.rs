//! Matrix products in 8 bits.
//!
//! The kernels take one scale for each row, which a few large values would spoil. So weights and activations are
//! both rotated by the same Hadamard matrix first: that spreads the large values and leaves the product unchanged.

use std::sync::LazyLock;

use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedAMatrix, PackedBMatrix, QuantParams};
use rten_simd::{Isa, SimdOp};
use rten_tensor::NdTensorView;
use rten_vecmath::MinMax;

/// Behind a reference, since the executor may be shared between threads but not sent.
static KERNEL: LazyLock<&GemmExecutor<u8, i8, i32>> = LazyLock::new(|| Box::leak(Box::default()));
const ZERO_POINT: u8 = 128;
/// Below this many values, handing work to another thread costs more than it saves.
const VALUES_PER_TASK: usize = 16_384;

/// The largest quantised weight. Kernels without VNNI add pairs of products in 16 bits, which 8-bit weights overflow.
pub(super) fn weight_limit() -> f32 {
    if KERNEL.may_saturate() { 63.0 } else { 127.0 }
}

pub(super) fn rows_per_task(width: usize) -> usize {
    VALUES_PER_TASK.div_ceil(width)
}

/// Rotates `values` in place and writes them as integers up to `limit`, plus `offset`. Gives their scale.
pub(super) fn quantise(values: &mut [f32], limit: f32, offset: u8, bytes: &mut [u8]) -> f32 {
    Quantise { values, limit, offset, bytes }.dispatch()
}

struct Quantise<'a> {
    values: &'a mut [f32],
    limit: f32,
    offset: u8,
    bytes: &'a mut [u8],
}

impl SimdOp for Quantise<'_> {
    type Output = f32;

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) -> f32 {
        // Each round mixes two halves that lie far apart, so every loop runs over whole vectors.
        let (mut span, mut rounds) = (self.values.len(), 0);
        while span % 2 == 0 && (rounds < 6 || span >= 32) {
            for block in self.values.chunks_exact_mut(span) {
                let (left, right) = block.split_at_mut(span / 2);
                for (a, b) in left.iter_mut().zip(right) {
                    (*a, *b) = (*a + *b, *a - *b);
                }
            }
            (span, rounds) = (span / 2, rounds + 1);
        }
        let (low, high) = MinMax::new(self.values).eval(isa);
        let step = high.max(-low).max(f32::MIN_POSITIVE * 256.0) / self.limit;
        // Adding 1.5 × 2²³ leaves the rounded integer in the low bits.
        let (inverse, rounder) = (1.0 / step, 12_582_912.0 + f32::from(self.offset));
        for (byte, value) in self.bytes.iter_mut().zip(self.values) {
            *byte = (*value * inverse + rounder).to_bits() as u8;
        }
        step * 0.5_f32.powi(rounds).sqrt()
    }
}

/// Rows of activations, ready to be multiplied.
pub(super) struct Activations {
    packed: PackedAMatrix<u8>,
    scales: Vec<f32>,
}

impl Activations {
    /// `fill` writes each row, given its index.
    pub fn new(rows: usize, width: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Self {
        let mut bytes = vec![0; rows * width];
        let tasks = bytes.par_chunks_mut(width).enumerate().with_min_len(rows_per_task(width));
        let quantise_row = |row: &mut Vec<f32>, (index, bytes): (usize, &mut [u8])| {
            fill(index, row);
            quantise(row, 127.0, ZERO_POINT, bytes)
        };
        let scales = tasks.map_init(|| vec![0.0; width], quantise_row).collect();
        let matrix = NdTensorView::from_data([rows, width], bytes.as_slice());
        let packed = KERNEL.prepack_a_quantized(matrix, QuantParams { zero_point: &vec![ZERO_POINT; rows] });
        Self { packed: packed.expect("one zero point for each row"), scales }
    }
}

pub(super) struct Linear {
    packed: PackedBMatrix<i8>,
    scales: Vec<f32>,
    bias: Vec<f32>,
}

impl Linear {
    /// `weights` has one row for each output.
    pub fn new(weights: &[u8], scales: Vec<f32>, bias: Vec<f32>) -> Self {
        let shape = [scales.len(), weights.len() / scales.len()];
        let matrix = NdTensorView::from_data(shape, bytemuck::cast_slice::<u8, i8>(weights));
        Self { packed: KERNEL.prepack_b(rten_tensor::AsView::transposed(&matrix)), scales, bias }
    }

    /// One row of outputs for each row of `input`.
    pub fn apply(&self, input: &Activations) -> Vec<f32> {
        let width = self.scales.len();
        let mut output = vec![0.0_f32; input.scales.len() * width];
        let (a, b) = (GemmInputA::Packed(&input.packed), GemmInputB::Packed(&self.packed));
        KERNEL
            .gemm(bytemuck::cast_slice_mut(&mut output), a, b, GemmOptions::default())
            .expect("shapes were checked at load");
        let rows = output.par_chunks_mut(width).zip(&input.scales).with_min_len(rows_per_task(width));
        rows.for_each(|(row, &row_scale)| {
            for ((value, scale), bias) in row.iter_mut().zip(&self.scales).zip(&self.bias) {
                *value = value.to_bits().cast_signed() as f32 * (scale * row_scale) + bias;
            }
        });
        output
    }
}
