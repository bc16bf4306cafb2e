"""`python model.py NAME_OR_FOLDER DTYPE TRUST TOKENS`: builds a Hugging Face model from its config, and runs it.

It is a program like any other, and it runs under `--no-weights`. With several ranks, FSDP shards the model.
"""

import importlib
import inspect
import os
import sys
from typing import Any

import torch

from opcheck.core.facts import Caveat, Missed
from opcheck.tracer.launch.process import tell

_LONGEST_ERROR = 300  # characters
_OTHER_SOURCES = (
    "set HF_TOKEN for a gated model or HF_ENDPOINT for a mirror, or name a folder, such as one from ModelScope"
)
TOKENS = 8  # in the one sequence that it runs, unless the user asks for more
_NEW_TOKENS = 2
_MADE_UP_VALUE = 0.02
_KINDS = (
    "AutoModelForCausalLM",
    "AutoModelForSeq2SeqLM",
    "AutoModelForSpeechSeq2Seq",
    "AutoModelForImageTextToText",
    "AutoModelForMaskedLM",
    "AutoModelForImageClassification",
    "AutoModel",
)


def main(name: str, dtype_name: str, trusts: bool, tokens: int) -> None:
    transformers = importlib.import_module("transformers")
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=trusts)
    except (OSError, ValueError) as error:
        needs_trust = "trust_remote_code" in str(error)
        cause = (
            "it needs the code in its repository; allow that with --trust-remote-code" if needs_trust else _why(error)
        )
        tell(Missed(f"cannot read the config of {name}: {cause}"))
        return
    if quantization := getattr(config, "quantization_config", None):
        method = quantization.get("quant_method") if isinstance(quantization, dict) else quantization.quant_method
        tell(
            Caveat(
                f"the config asks for quantization ({method}), which was left out: the calls and the memory are "
                "those of the unquantized model, and the package that quantizes it was not checked"
            )
        )
        del config.quantization_config
    stated = getattr(config, "dtype", None) or getattr(config, "torch_dtype", None) or "float32"
    dtype = getattr(torch, (dtype_name or str(stated)).removeprefix("torch."))
    device = torch.accelerator.current_accelerator() if hasattr(torch, "accelerator") else "cuda"
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        with torch.device("meta"):
            model = _build(transformers, config, dtype, trusts)
        _shard(model, device)
    else:
        model = _build(transformers, config, dtype, trusts).to(device)
    _infer(model, _inputs(model, config, dtype, TOKENS), device)
    _train(model.train(), _on(device, _inputs(model, config, dtype, tokens)))


def _on(device: Any, inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {key: value.to(device) for key, value in inputs.items()}


def _shard(model: Any, device: Any) -> None:
    """Shard each repeated layer, and then the rest, over all ranks. The model then gets its memory."""
    fsdp = importlib.import_module("torch.distributed.fsdp")
    if not hasattr(fsdp, "fully_shard"):
        tell(Missed(f"--model with --ranks needs FSDP2, which came with torch 2.6, and this is {torch.__version__}"))
        sys.exit()
    torch.distributed.init_process_group()
    meshes = importlib.import_module("torch.distributed.device_mesh")
    mesh = meshes.init_device_mesh(torch.device(device).type, (torch.distributed.get_world_size(),))
    names = getattr(model, "_no_split_modules", None) or ()
    for layer in reversed([module for module in model.modules() if type(module).__name__ in names]):
        if not any(isinstance(part, torch.nn.Embedding) for part in layer.modules()):  # it may share its weight
            fsdp.fully_shard(layer, mesh=mesh)
    fsdp.fully_shard(model, mesh=mesh)
    model.to_empty(device=device)
    with torch.no_grad():
        for tensor in (*(parameter.to_local() for parameter in model.parameters()), *model.buffers()):
            tensor.fill_(_MADE_UP_VALUE if tensor.is_floating_point() else 0)


def _infer(model: Any, inputs: dict[str, torch.Tensor], device: Any) -> None:
    inputs = _on(device, inputs)
    with torch.no_grad():
        if model.eval().can_generate():
            prompt = {key: value for key, value in inputs.items() if key != "decoder_input_ids"}
            for samples in (False, True):
                model.generate(**prompt, max_new_tokens=_NEW_TOKENS, min_new_tokens=_NEW_TOKENS, do_sample=samples)
        else:
            model(**inputs)


def _why(error: Exception) -> str:
    words = " ".join(str(error).split())[:_LONGEST_ERROR]
    if isinstance(error, OSError):
        return f"{words} ({_OTHER_SOURCES})"
    return words


def _build(transformers: Any, config: Any, dtype: torch.dtype, trusts: bool) -> Any:
    """Return the model of the class that the config names, or else of the first kind that fits it."""
    as_dtype = {"dtype" if hasattr(config, "dtype") else "torch_dtype": dtype}
    named = getattr(transformers, next(iter(config.architectures or ()), ""), None)
    if named is not None and not (trusts and hasattr(config, "auto_map")):
        return named._from_config(config, **as_dtype)
    kinds = [getattr(transformers, kind) for kind in _KINDS if hasattr(transformers, kind)]
    auto_map = getattr(config, "auto_map", {})
    fitting = [kind for kind in kinds if type(config) in kind._model_mapping or kind.__name__ in auto_map]
    if config.is_encoder_decoder:
        fitting.sort(key=lambda kind: "Seq2Seq" not in kind.__name__)
    return (fitting or kinds[-1:])[0].from_config(config, trust_remote_code=trusts, **as_dtype)


def _inputs(model: Any, config: Any, dtype: torch.dtype, length: int) -> dict[str, torch.Tensor]:
    tokens = torch.arange(length).remainder(8).add(3)[None]
    if model.main_input_name == "pixel_values":
        size = getattr(config, "image_size", 224)
        sizes = size if isinstance(size, list | tuple) else (size, size)
        inputs = {"pixel_values": torch.rand(2, getattr(config, "num_channels", 3), *sizes).to(dtype)}
    elif model.main_input_name == "input_features" and hasattr(config, "num_mel_bins"):
        inputs = {"input_features": torch.rand(1, config.num_mel_bins, 2 * config.max_source_positions).to(dtype)}
    elif model.main_input_name == "input_values":
        inputs = {"input_values": torch.rand(1, 16_000).to(dtype)}
    else:
        inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    if config.is_encoder_decoder:
        return {**inputs, "decoder_input_ids": tokens}
    return inputs


def _train(model: Any, inputs: dict[str, torch.Tensor]) -> None:
    """Take one step of AdamW, with the model's own loss if it predicts tokens."""
    tokens = inputs.get("decoder_input_ids", inputs.get("input_ids"))
    has_loss = "labels" in inspect.signature(model.forward).parameters and model.get_output_embeddings() is not None
    output = model(**inputs, **({"labels": tokens} if has_loss and tokens is not None else {}))
    output[0].float().mean().backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    torch.optim.AdamW(model.parameters()).step()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3] == "trust", int(sys.argv[4] or TOKENS))
