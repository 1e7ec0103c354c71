//! Causal attention of one head, over a few queries at a time so that they share each load of keys and values.

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};
use rten_vecmath::Softmax;

use super::memory::BLOCK;

const QUERIES: usize = 4;

pub(super) struct Attention<'a> {
    /// Already scaled. The nth is at position `first_position + n`.
    pub queries: Vec<&'a [f32]>,
    pub first_position: usize,
    pub blocks: Vec<(&'a [f32], &'a [f32])>,
    pub value_width: usize,
    /// `value_width` values for each query.
    pub output: &'a mut [f32],
}

impl SimdOp for Attention<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let ops = isa.f32();
        let (lanes, stride) = (ops.len(), self.blocks.len() * BLOCK);
        let mut weights = vec![0.0; QUERIES * stride];
        let tiles = self.queries.chunks(QUERIES).zip(self.output.chunks_mut(QUERIES * self.value_width));
        for (tile, (queries, output)) in tiles.enumerate() {
            let first = self.first_position + tile * QUERIES;
            let visible = first + queries.len();
            let blocks = &self.blocks[..visible.div_ceil(BLOCK)];
            let padded = std::array::from_fn(|row| queries[row.min(queries.len() - 1)]);
            for (block, (keys, _)) in blocks.iter().enumerate() {
                for column in (0..BLOCK).step_by(2 * lanes) {
                    let scores = accumulate(ops, [[ops.zero(); 2]; QUERIES], padded, keys, BLOCK, column);
                    store(ops, &scores, &mut weights, stride, block * BLOCK + column);
                }
            }
            for (row, weights) in weights.chunks_mut(stride).enumerate() {
                let seen = if row < queries.len() { first + row + 1 } else { 0 };
                Softmax::new_mut(&mut weights[..seen]).eval(isa);
                weights[seen..visible].fill(0.0);
            }
            for column in (0..self.value_width).step_by(2 * lanes) {
                let mut sums = [[ops.zero(); 2]; QUERIES];
                for (block, (_, values)) in blocks.iter().enumerate() {
                    let tokens = block * BLOCK..visible.min((block + 1) * BLOCK);
                    let rows = std::array::from_fn(|row| &weights[row * stride..][tokens.clone()]);
                    sums = accumulate(ops, sums, rows, values, self.value_width, column);
                }
                store(ops, &sums, output, self.value_width, column);
            }
        }
    }
}

type Tile<V> = [[V; 2]; QUERIES];

/// Adds `rows × matrix` to `sums`, for the two vectors of columns that start at `column`.
#[inline(always)]
fn accumulate<O: NumOps<f32>>(
    ops: O,
    mut sums: Tile<O::Simd>,
    [a, b, c, d]: [&[f32]; QUERIES],
    matrix: &[f32],
    width: usize,
    column: usize,
) -> Tile<O::Simd> {
    for ((((a, b), c), d), line) in a.iter().zip(b).zip(c).zip(d).zip(matrix.chunks_exact(width)) {
        let [left, right] = ops.load_many::<2>(&line[column..]);
        for (sums, factor) in sums.iter_mut().zip([a, b, c, d]) {
            let factor = ops.splat(*factor);
            *sums = [ops.mul_add(factor, left, sums[0]), ops.mul_add(factor, right, sums[1])];
        }
    }
    sums
}

#[inline(always)]
fn store<O: NumOps<f32>>(ops: O, tile: &Tile<O::Simd>, matrix: &mut [f32], width: usize, column: usize) {
    for ([left, right], line) in tile.iter().zip(matrix.chunks_exact_mut(width)) {
        ops.store(*left, &mut line[column..]);
        ops.store(*right, &mut line[column + ops.len()..]);
    }
}
