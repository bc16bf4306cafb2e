"""Builds a transformers architecture with two narrow layers and random weights, and runs it in bfloat16."""

import torch
import transformers as hf
from transformers.models.auto import modeling_auto as auto

MAX_PARAMETERS = 40_000_000
TASKS = (
    (auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES, hf.AutoModelForSeq2SeqLM),
    (auto.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES, hf.AutoModelForSpeechSeq2Seq),
    (auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, hf.AutoModelForCausalLM),
    (auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES, hf.AutoModelForMaskedLM),
    (auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES, hf.AutoModelForImageClassification),
    (auto.MODEL_FOR_CTC_MAPPING_NAMES, hf.AutoModelForCTC),
)
SMALL = {
    2: "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers num_decoder_layers"
    " num_encoder_layers num_experts_per_tok moe_topk moe_k",
    4: "num_attention_heads num_key_value_heads n_head n_heads num_heads encoder_attention_heads"
    " decoder_attention_heads num_local_experts num_experts n_routed_experts moe_num_experts",
    1: "n_group topk_group first_k_dense_replace",
    8: "rotary_dim mamba_n_heads",
    16: "head_dim d_kv v_head_dim kv_lora_rank q_lora_rank qk_rope_head_dim qk_nope_head_dim mamba_d_head"
    " mamba_d_state mamba_chunk_size",
    32: "qk_head_dim",
    64: "hidden_size d_model n_embd dim emb_dim embedding_size intermediate_size d_ff ffn_dim n_inner encoder_ffn_dim"
    " decoder_ffn_dim moe_intermediate_size shared_expert_intermediate_size ffn_hidden_size word_embed_proj_dim",
    256: "vocab_size vocab_size_per_layer_input",
}
SIZES = {name: size for size, names in SMALL.items() for name in names.split()}


def names():
    return sorted({name for mapping, _ in TASKS for name in mapping})


def shrunk(settings):
    """Return a config's settings with each size that is known by name made small."""
    small = {}
    for key, value in settings.items():
        if isinstance(value, dict) and key.endswith(("config", "encoder", "decoder")):
            value = shrunk(value)
        elif type(value) is int and key in SIZES:
            value = min(value, SIZES[key])
        elif type(value) is int and key.endswith(("token_id", "token_index")):
            value = min(value, 2)
        elif isinstance(value, list) and key.endswith(("layer_types", "block_type", "no_rope_layers")):
            value = [value[0], next((kind for kind in value if kind != value[0]), value[0])] if value else value
        elif key.endswith(("suppress_tokens", "out_features", "out_indices", "stage_names", "per_layer_config")):
            value = None
        elif value is None and key in ("num_experts_per_tok", "n_routed_experts", "vocab_size"):
            value = SIZES[key]
        small[key] = value
    return small


def build(name):
    builder = next(builder for mapping, builder in TASKS if name in mapping)
    full = hf.AutoConfig.for_model(name)
    config = type(full).from_dict(shrunk(full.to_dict()))
    for key in ("pad_token_id", "decoder_start_token_id"):
        if getattr(config, key, None) is None:
            setattr(config, key, 0)
    with torch.device("meta"):
        if builder.from_config(config).num_parameters() > MAX_PARAMETERS:
            raise ValueError("it does not become small")
    return builder.from_config(config)


def inputs_for(model):
    ids = torch.randint(3, 30, (2, 8), device="cuda")
    config = model.config
    if model.main_input_name == "pixel_values":
        side = getattr(getattr(config, "vision_config", config), "image_size", 64)
        side = side if isinstance(side, int) else side[0]
        return {"pixel_values": torch.randn(2, 3, side, side).to("cuda", torch.bfloat16)}, ids[:, 0] % 2
    if model.main_input_name == "input_values":
        return {"input_values": torch.randn(2, 8000).to("cuda", torch.bfloat16)}, ids
    if model.main_input_name == "input_features":
        shape = (2, config.num_mel_bins, 2 * config.max_source_positions)
        return {"input_features": torch.randn(shape).to("cuda", torch.bfloat16)}, ids
    mask = torch.ones_like(ids)
    mask[0, :2] = 0
    return {"input_ids": ids, "attention_mask": mask}, ids


def exercise(model):
    """Generate, where the model can, and take a training step."""
    model = model.to("cuda", torch.bfloat16).eval()
    inputs, labels = inputs_for(model)
    if model.can_generate():
        model.generate(**inputs, max_new_tokens=3)
        model.generate(**inputs, max_new_tokens=3, do_sample=True, top_k=5, top_p=0.9)
    optimizer = torch.optim.AdamW(model.train().parameters())
    model(**inputs, labels=labels).loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
