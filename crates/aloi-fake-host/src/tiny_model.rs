//! A model of each family with seeded random weights and one token for each byte. It says nothing useful, but it
//! runs through the whole embedded engine with no download.

use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Map, Value, json};

pub const FAMILIES: [&str; 4] = ["llama", "mistral", "qwen2", "qwen3"];
pub const VOCABULARY: usize = 258;
const WIDTH: usize = 128;
const INNER_WIDTH: usize = 160;
const TEMPLATE: &str =
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}<|start|>assistant\n";

pub fn write(family: &str, folder: &Path) {
    let head_width = if family == "qwen3" { 48 } else { 32 };
    let mut config = json!({
        "model_type": family, "vocab_size": VOCABULARY, "hidden_size": WIDTH, "intermediate_size": INNER_WIDTH,
        "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": head_width,
        "max_position_embeddings": 4096, "rms_norm_eps": 1e-5, "rope_theta": 1000.0,
        "tie_word_embeddings": family == "qwen2",
    });
    if family == "llama" {
        config["rope_scaling"] = json!({
            "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        });
    }
    let files = [
        ("config.json", config.to_string().into_bytes()),
        ("tokenizer.json", tokenizer().to_string().into_bytes()),
        ("tokenizer_config.json", json!({"eos_token": "<|end|>", "chat_template": TEMPLATE}).to_string().into_bytes()),
        ("model.safetensors", weights(family, head_width)),
    ];
    std::fs::create_dir_all(folder).expect("a writable folder");
    files.iter().for_each(|(name, content)| std::fs::write(folder.join(name), content).expect("a writable folder"));
}

fn weights(family: &str, head_width: usize) -> Vec<u8> {
    let mut shapes = vec![
        ("model.embed_tokens.weight".to_owned(), vec![VOCABULARY, WIDTH]),
        ("model.norm.weight".to_owned(), vec![WIDTH]),
    ];
    shapes.extend((family != "qwen2").then(|| ("lm_head.weight".to_owned(), vec![VOCABULARY, WIDTH])));
    for layer in 0..2 {
        let mut add =
            |part: &str, shape: &[usize]| shapes.push((format!("model.layers.{layer}.{part}"), shape.to_vec()));
        for (part, heads) in [("q", 4), ("k", 2), ("v", 2)] {
            add(&format!("self_attn.{part}_proj.weight"), &[heads * head_width, WIDTH]);
            match family {
                "qwen2" => add(&format!("self_attn.{part}_proj.bias"), &[heads * head_width]),
                "qwen3" if part != "v" => add(&format!("self_attn.{part}_norm.weight"), &[head_width]),
                _ => {}
            }
        }
        add("self_attn.o_proj.weight", &[WIDTH, 4 * head_width]);
        add("mlp.gate_proj.weight", &[INNER_WIDTH, WIDTH]);
        add("mlp.up_proj.weight", &[INNER_WIDTH, WIDTH]);
        add("mlp.down_proj.weight", &[WIDTH, INNER_WIDTH]);
        add("input_layernorm.weight", &[WIDTH]);
        add("post_attention_layernorm.weight", &[WIDTH]);
    }
    // Written out, since recorded logits depend on these very numbers.
    let mut state = 1_u32;
    let mut noise = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 8) as f32 / (1 << 23) as f32 - 1.0
    };
    let data = shapes.iter().map(|(_, shape)| {
        let (centre, spread) = if shape.len() == 1 { (1.0, 0.5) } else { (0.0, 0.15) };
        (0..shape.iter().product()).flat_map(|_| f32::to_le_bytes(centre + spread * noise())).collect()
    });
    let data: Vec<Vec<u8>> = data.collect();
    let tensors = shapes.iter().zip(&data).map(|((name, shape), data)| {
        (name, TensorView::new(Dtype::F32, shape.clone(), data).expect("data of the right size"))
    });
    safetensors::serialize(tensors, None).expect("valid tensors")
}

fn tokenizer() -> Value {
    // Byte-level BPE spells the bytes that are not printable with the characters from U+0100 on.
    let mut stand_ins = '\u{100}'..;
    let spellings = (0..=255_u8).map(|byte| match byte {
        b'!'..=b'~' | 0xA1..=0xAC | 0xAE.. => char::from(byte),
        _ => stand_ins.next().expect("enough characters"),
    });
    let vocabulary: Map<_, _> = spellings.zip(0..).map(|(spelling, id)| (spelling.into(), id.into())).collect();
    let control = |id: u32, content: &str| {
        json!({
            "id": id, "content": content, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    };
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true});
    json!({
        "version": "1.0", "added_tokens": [control(256, "<|start|>"), control(257, "<|end|>")],
        "pre_tokenizer": bytes, "decoder": bytes, "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    })
}
