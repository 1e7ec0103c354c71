//! A model's shape, from its `config.json`.

use std::f64::consts::TAU;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::hub::read_json;

const SUPPORTED: [&str; 4] = ["llama", "mistral", "qwen2", "qwen3"];
/// Attention is quadratic, so a longer prompt would take many minutes on a CPU.
const MAX_CONTEXT: usize = 32_768;

#[derive(Debug, Clone)]
pub(crate) struct Architecture {
    pub vocabulary: usize,
    pub width: usize,
    pub inner_width: usize,
    pub layers: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_width: usize,
    pub context: usize,
    pub norm_epsilon: f32,
    pub tied_embeddings: bool,
    /// Radians a position, for each pair of a head's dimensions.
    pub rotary_frequencies: Vec<f32>,
}

#[derive(Deserialize)]
struct Config {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: std::num::NonZeroUsize,
    num_key_value_heads: Option<std::num::NonZeroUsize>,
    head_dim: Option<usize>,
    max_position_embeddings: usize,
    sliding_window: Option<usize>,
    use_sliding_window: Option<bool>,
    rms_norm_eps: f32,
    #[serde(default)]
    tie_word_embeddings: bool,
    rope_theta: Option<f64>,
    rope_scaling: Option<Value>,
    rope_parameters: Option<Value>,
}

impl Architecture {
    pub fn read(folder: &Path) -> Result<Self> {
        let json: Value = read_json(folder, "config.json")?;
        let family = json["model_type"].as_str().unwrap_or("unnamed");
        let elsewhere = "serve it with Ollama, llama.cpp or vLLM instead";
        ensure!(
            SUPPORTED.contains(&family),
            "the embedded engine runs {}, not `{family}`; {elsewhere}",
            SUPPORTED.join(", ")
        );
        ensure!(
            json["quantization_config"].is_null(),
            "the embedded engine reads no quantised checkpoint; {elsewhere}"
        );
        let activation = json["hidden_act"].as_str().unwrap_or("silu");
        ensure!(activation == "silu", "the embedded engine has no `{activation}` activation; {elsewhere}");
        let config: Config = read_json(folder, "config.json")?;
        let heads = config.num_attention_heads.get();
        let kv_heads = config.num_key_value_heads.map_or(heads, usize::from);
        let head_width = config.head_dim.unwrap_or(config.hidden_size / heads);
        ensure!(
            heads.is_multiple_of(kv_heads) && head_width.is_multiple_of(2) && head_width > 0,
            "config.json has an impossible head layout"
        );
        // Within its window, sliding attention is full attention.
        let window = config.sliding_window.filter(|_| config.use_sliding_window != Some(false));
        Ok(Self {
            vocabulary: config.vocab_size,
            width: config.hidden_size,
            inner_width: config.intermediate_size,
            layers: config.num_hidden_layers,
            heads,
            kv_heads,
            head_width,
            context: config.max_position_embeddings.min(window.unwrap_or(MAX_CONTEXT)).min(MAX_CONTEXT),
            norm_epsilon: config.rms_norm_eps,
            tied_embeddings: config.tie_word_embeddings,
            rotary_frequencies: rotary_frequencies(&config, head_width)?,
        })
    }
}

fn rotary_frequencies(config: &Config, head_width: usize) -> Result<Vec<f32>> {
    let rope = config.rope_scaling.as_ref().or(config.rope_parameters.as_ref()).unwrap_or(&Value::Null);
    let parameter = |name: &str| rope[name].as_f64().unwrap_or(1.0);
    let theta = rope["rope_theta"].as_f64().or(config.rope_theta).unwrap_or(10_000.0);
    let kind = rope["rope_type"].as_str().or(rope["type"].as_str()).unwrap_or("default");
    let scale = |frequency: f64| match kind {
        "default" => Ok(frequency),
        "linear" => Ok(frequency / parameter("factor")),
        "llama3" => {
            let turns = parameter("original_max_position_embeddings") * frequency / TAU;
            let (low, high) = (parameter("low_freq_factor"), parameter("high_freq_factor"));
            let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
            Ok(frequency * (kept + (1.0 - kept) / parameter("factor")))
        }
        other => bail!("the embedded engine has no `{other}` rotary scaling"),
    };
    (0..head_width / 2).map(|pair| Ok(scale(theta.powf(-2.0 * pair as f64 / head_width as f64))? as f32)).collect()
}
