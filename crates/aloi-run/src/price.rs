//! The credits arithmetic.

use aloi_model::Usage;
use serde::{Deserialize, Serialize};

const MILLION: u64 = 1_000_000;

/// Credits for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prices {
    pub input_price: u64,
    pub output_price: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_input_price: Option<u64>,
}

/// One credit a token.
impl Default for Prices {
    fn default() -> Self {
        Self { input_price: MILLION, output_price: MILLION, cached_input_price: None }
    }
}

impl Prices {
    /// No call costs more, so sums stay far inside 64 bits whatever usage a host claims.
    const MAX_CREDITS: u128 = 1 << 48;

    /// The cost of one call, rounded up once.
    pub fn credits(&self, usage: &Usage) -> u64 {
        let cached = usage.cached_input_tokens.min(usage.input_tokens);
        let parts = [
            (usage.input_tokens - cached, self.input_price),
            (cached, self.cached_input_price.unwrap_or(self.input_price)),
            (usage.output_tokens, self.output_price),
        ];
        let costs = parts.into_iter().map(|(tokens, price)| u128::from(tokens) * u128::from(price));
        costs.fold(0, u128::saturating_add).div_ceil(MILLION.into()).min(Self::MAX_CREDITS) as u64
    }
}
