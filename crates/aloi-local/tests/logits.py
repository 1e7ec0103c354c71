"""Writes logits.json: what `transformers` gives for the tiny models that the engine's tests leave in target/tmp."""

import json
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

here = Path(__file__).parent
tokens = [(37 * n * n + 11 * n) % 256 for n in range(90)]
recorded = {"tokens": tokens}
for family in ["llama", "mistral", "qwen2", "qwen3"]:
    model = AutoModelForCausalLM.from_pretrained(here.parents[2] / "target/tmp" / family, dtype=torch.float32)
    recorded[family] = [round(logit, 3) for logit in model(torch.tensor([tokens])).logits[0, -1].tolist()]
(here / "logits.json").write_text(json.dumps(recorded) + "\n")
