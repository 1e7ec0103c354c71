//! From logits to a reply.

mod guess;
mod prefixes;
mod sample;
mod sequence;
mod steer;

pub(crate) use prefixes::Prefixes;
pub(crate) use sequence::{Event, Sequence};

fn shared_length(left: &[u32], right: &[u32]) -> usize {
    left.iter().zip(right).take_while(|(a, b)| a == b).count()
}
