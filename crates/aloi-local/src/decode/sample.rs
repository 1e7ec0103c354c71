//! Chooses a token from logits.

use anyhow::{Context, Result};
use llguidance::Matcher;
use rten_simd::SimdOp;
use rten_vecmath::MaxNum;

/// The likeliest token that the grammar allows or, above a temperature of zero, a draw among them.
pub(super) fn choose(logits: &[f32], matcher: Option<&mut Matcher>, temperature: f32) -> Result<u32> {
    let Some(matcher) = matcher else { return best(logits, 0..logits.len() as u32, temperature) };
    if temperature == 0.0 {
        // Checking one token is much cheaper than listing all that are allowed, and the likeliest usually is.
        let highest = MaxNum::new(logits).dispatch();
        if let Some(token) = logits.iter().position(|&logit| logit == highest).map(|token| token as u32)
            && matcher.validate_tokens(&[token])? == 1
        {
            return Ok(token);
        }
    }
    best(logits, matcher.compute_mask_or_eos()?.iter(), temperature)
}

/// Adding Gumbel noise to the logits and taking the largest is a draw from their softmax.
fn best(logits: &[f32], tokens: impl Iterator<Item = u32>, temperature: f32) -> Result<u32> {
    let mut random = fastrand::Rng::new();
    let mut noise = || if temperature > 0.0 { -temperature * (-random.f32().ln()).ln() } else { 0.0 };
    let scored = tokens.filter_map(|token| Some((logits.get(token as usize)? + noise(), token)));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, token)| token).context("the grammar allows no token")
}
