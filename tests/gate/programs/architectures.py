"""Real architectures with two layers and random weights: `architectures.py NAME [DTYPE ...]`."""

import sys

import torch
import transformers as hf

TEXT = {"vocab_size": 128, "hidden_size": 32, "num_hidden_layers": 2, "intermediate_size": 64}
HEADS = {**TEXT, "num_attention_heads": 4, "num_key_value_heads": 2}
TOKENS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
WHISPER = {"encoder_layers": 2, "decoder_layers": 2, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
BUILDERS = {
    "gpt2": lambda: hf.GPT2LMHeadModel(hf.GPT2Config(vocab_size=128, n_embd=32, n_layer=2, n_head=4, **TOKENS)),
    "llama": lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**HEADS)),
    "qwen3": lambda: hf.Qwen3ForCausalLM(hf.Qwen3Config(**HEADS, head_dim=8)),
    "mixtral": lambda: hf.MixtralForCausalLM(hf.MixtralConfig(**HEADS, num_local_experts=4)),
    "mamba": lambda: hf.MambaForCausalLM(hf.MambaConfig(**TEXT)),
    "bert": lambda: hf.BertForMaskedLM(hf.BertConfig(**TEXT, num_attention_heads=4)),
    "t5": lambda: hf.T5ForConditionalGeneration(
        hf.T5Config(vocab_size=128, d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4, **TOKENS)
    ),
    "whisper": lambda: hf.WhisperForConditionalGeneration(
        hf.WhisperConfig(
            vocab_size=128, d_model=32, max_source_positions=50, begin_suppress_tokens=None, **WHISPER, **TOKENS
        )
    ),
    "resnet": lambda: hf.ResNetForImageClassification(hf.ResNetConfig(depths=[1, 1], hidden_sizes=[16, 32])),
    "vit": lambda: hf.ViTForImageClassification(hf.ViTConfig(**TEXT, num_attention_heads=4, image_size=32)),
}
CHECKPOINTS = {
    "distilbert/distilgpt2": hf.AutoModelForCausalLM,
    "google-t5/t5-small": hf.AutoModelForSeq2SeqLM,
    "openai/whisper-tiny": hf.AutoModelForSpeechSeq2Seq,
    "microsoft/resnet-50": hf.AutoModelForImageClassification,
}


def inputs_for(model, dtype):
    ids = torch.randint(3, 100, (2, 8), device="cuda")
    if model.main_input_name == "pixel_values":
        return {"pixel_values": torch.randn(2, 3, 32, 32).to("cuda", dtype)}, torch.tensor([0, 1]).cuda()
    if model.main_input_name == "input_features":
        frames = 2 * model.config.max_source_positions
        return {"input_features": torch.randn(1, 80, frames).to("cuda", dtype)}, ids[:1]
    mask = torch.ones_like(ids)
    mask[0, :2] = 0
    return {"input_ids": ids, "attention_mask": mask}, ids


def exercise(name, dtype):
    model = CHECKPOINTS[name].from_pretrained(name) if name in CHECKPOINTS else BUILDERS[name]()
    model = model.to("cuda", dtype).eval()
    inputs, labels = inputs_for(model, dtype)
    with torch.inference_mode():
        model(**inputs, labels=labels)
    if model.can_generate():
        model.generate(**inputs, max_new_tokens=3)
        model.generate(**inputs, max_new_tokens=3, do_sample=True, top_k=5, top_p=0.9)
    optimizer = torch.optim.AdamW(model.train().parameters(), eps=1e-4)
    with torch.autocast("cuda", torch.bfloat16, enabled=dtype == torch.float32):
        model(**inputs, labels=labels).loss.backward()
    model(**inputs, labels=labels).loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()


torch.manual_seed(0)
for dtype_name in sys.argv[2:] or ("float32", "float16", "bfloat16"):
    exercise(sys.argv[1], getattr(torch, dtype_name))
