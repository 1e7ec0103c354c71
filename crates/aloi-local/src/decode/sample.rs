//! Chooses a token from logits.

use anyhow::{Context, Result};
use llguidance::Matcher;
use rten_simd::SimdOp;
use rten_vecmath::MaxNum;

/// The likeliest token that the grammar allows or, above a temperature of zero, a draw among them.
/// `penalty` is never negative, and is taken off a token's logit.
pub(super) fn choose(
    logits: &[f32],
    matcher: Option<&mut Matcher>,
    temperature: f32,
    penalty: impl Fn(u32) -> f32,
) -> Result<u32> {
    let Some(matcher) = matcher else { return best(logits, 0..logits.len() as u32, temperature, penalty) };
    if temperature == 0.0 {
        // Checking one token is much cheaper than listing all that are allowed, and the likeliest usually is.
        let highest = MaxNum::new(logits).dispatch();
        if let Some(token) = logits.iter().position(|&logit| logit == highest).map(|token| token as u32)
            && penalty(token) == 0.0
            && matcher.validate_tokens(&[token])? == 1
        {
            return Ok(token);
        }
    }
    best(logits, matcher.compute_mask_or_eos()?.iter(), temperature, penalty)
}

/// Adding Gumbel noise to the logits and taking the largest is a draw from their softmax.
fn best(
    logits: &[f32],
    tokens: impl Iterator<Item = u32>,
    temperature: f32,
    penalty: impl Fn(u32) -> f32,
) -> Result<u32> {
    let mut random = fastrand::Rng::new();
    let mut noise = || if temperature > 0.0 { -temperature * (-random.f32().ln()).ln() } else { 0.0 };
    let mut leader: Option<(f32, u32)> = None;
    for (score, token) in tokens.filter_map(|token| Some((logits.get(token as usize)? + noise(), token))) {
        let leads = |score: &f32| leader.is_none_or(|(highest, _)| *score > highest);
        if let Some(score) = Some(score).filter(leads).map(|score| score - penalty(token)).filter(leads) {
            leader = Some((score, token));
        }
    }
    leader.map(|(_, token)| token).context("the grammar allows no token")
}
