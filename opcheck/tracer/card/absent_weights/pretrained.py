"""`from_pretrained` of transformers and diffusers, for a model whose weights are not here. Only its config is read."""

import contextlib
import copy
import importlib
import json
import os
from pathlib import Path
from typing import Any

import torch

from opcheck.tracer.card.absent_weights.files import has_no_weights, made_up_state
from opcheck.tracer.handover import hand_over
from opcheck.tracer.run import Run

_WEIGHTS = ("*.safetensors", "*.bin", "*.pt", "*.pth", "*.ckpt", "*.msgpack", "*.h5", "*.onnx", "*.gguf")
_MODEL_FILES = ("*model*.safetensors", "*model*.bin")
_HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")
_OPTIONS_OF_FILES = (*_HUB_OPTIONS, "use_safetensors", "variant")


def patch_transformers(run: Run, modeling: Any) -> None:
    def from_pretrained(real: Any, kind: Any, pretrained_model_name_or_path: Any, *args: Any, **options: Any) -> Any:
        """The library's own code still places, casts and quantizes the model. It gets a made-up state to load."""
        name = pretrained_model_name_or_path
        if name is None or options.get("gguf_file") or _has_weights(name, options):
            return real(kind, name, *args, **options)
        hub_options = {key: options[key] for key in _HUB_OPTIONS if options.get(key) is not None}
        options = {key: value for key, value in options.items() if key not in _OPTIONS_OF_FILES}
        config = options.pop("config", None)
        if config is None or isinstance(config, str | os.PathLike):
            read = kind.config_class.from_pretrained
            config = hand_over(read, config or name, **hub_options)
            changed = [key for key in options if hasattr(config, key) and "dtype" not in key and key[0] != "_"]
            config.update({key: options.pop(key) for key in changed if key != "quantization_config"})
        state = _state_for(kind, config, args)
        model = real(kind, None, *args, config=config, state_dict=state, **options)
        loaded = model[0] if options.get("output_loading_info") else model
        loaded.config.name_or_path = loaded.name_or_path = str(name)
        _read_generation_config(loaded, name, hub_options)
        run.log.note(f"the weights of {_short_name(name)} are not here, so only its config was read")
        return model

    run.patches.wrap(modeling.PreTrainedModel, "from_pretrained", from_pretrained)


def patch_diffusers(run: Run, modeling: Any) -> None:
    def from_pretrained(real: Any, kind: Any, pretrained_model_name_or_path: Any, **options: Any) -> Any:
        name = pretrained_model_name_or_path
        if _has_weights(name, options):
            return real(kind, name, **options)
        hub_options = {key: options[key] for key in _HUB_OPTIONS if options.get(key) is not None}
        config = hand_over(kind.load_config, name, **hub_options)
        changed = {key: value for key, value in options.items() if key in config}
        model = hand_over(kind.from_config, config, **changed).eval()
        model.register_to_config(_name_or_path=str(name))
        if isinstance(dtype := options.get("torch_dtype") or options.get("dtype"), torch.dtype):
            model = torch.nn.Module.to(model, dtype)
        if (place := _one_place(options.get("device_map"))) is not None:
            model = model.to(place)
        if options.get("quantization_config") or config.get("quantization_config"):
            run.log.note(f"the quantization of {_short_name(name)} was left out, since its weights are not here")
        run.log.note(f"the weights of {_short_name(name)} are not here, so only its config was read")
        return model

    run.patches.wrap(modeling.ModelMixin, "from_pretrained", from_pretrained)


def patch_pipelines(run: Run, pipelines: Any) -> None:
    def snapshot_download(real: Any, *args: Any, **options: Any) -> Any:
        return real(*args, **options | {"ignore_patterns": [*(options.get("ignore_patterns") or ()), *_WEIGHTS]})

    def from_pretrained(real: Any, kind: Any, pretrained_model_name_or_path: Any, **options: Any) -> Any:
        """A pipeline refuses a variant, such as fp16, that has no files."""
        name = pretrained_model_name_or_path
        folder = Path(name if os.path.isdir(name) else _cached_folder(str(name), options, "model_index.json"))
        if not any(folder.glob(f"*/*model.{options.get('variant')}*")):
            options.pop("variant", None)
        return real(kind, name, **options)

    run.patches.wrap(pipelines.DiffusionPipeline, "from_pretrained", from_pretrained)
    run.patches.wrap(pipelines, "snapshot_download", snapshot_download)


def _state_for(kind: Any, config: Any, args: tuple[Any, ...]) -> dict[str, Any]:
    outline = copy.deepcopy(config)
    with contextlib.suppress(AttributeError):
        outline._attn_implementation = "eager"  # the real model checks the one that was asked for
    with torch.device("meta"):
        return made_up_state(hand_over(kind, outline, *args))


def _read_generation_config(model: Any, name: Any, hub_options: dict[str, Any]) -> None:
    if model.can_generate():
        with contextlib.suppress(OSError):  # many models have none
            read = importlib.import_module("transformers").GenerationConfig.from_pretrained
            model.generation_config = hand_over(read, name, **hub_options)


def _has_weights(name: Any, options: dict[str, Any]) -> bool:
    """Return whether a model's folder, or its folder in the Hub's cache, has all of its weights."""
    folder = Path(name if os.path.isdir(name) else _cached_folder(str(name), options), options.get("subfolder") or "")
    files = [file for pattern in _MODEL_FILES for file in folder.glob(pattern)]
    for index in folder.glob("*.index*.json"):
        shards = {folder / shard for shard in json.loads(index.read_bytes()).get("weight_map", {}).values()}
        files = [file for file in files if file not in shards or not any(map(has_no_weights, shards))]
    return not all(map(has_no_weights, files))


def _cached_folder(repository: str, options: dict[str, Any], config_name: str = "config.json") -> str:
    find = importlib.import_module("huggingface_hub").try_to_load_from_cache
    subfolder = options.get("subfolder") or ""
    with contextlib.suppress(ValueError):  # it is no name of a repository
        config = os.path.join(subfolder, config_name)
        found = find(repository, config, cache_dir=options.get("cache_dir"), revision=options.get("revision"))
        if isinstance(found, str):
            return found.removesuffix(config)
    return os.devnull


def _one_place(device_map: Any) -> Any:
    """Return the device that a map gives to a whole model."""
    place = next(iter(device_map.values())) if isinstance(device_map, dict) else device_map
    return 0 if place in ("auto", "balanced", "sequential", "balanced_low_0") else place


def _short_name(name: Any) -> str:
    """A trace holds no absolute path."""
    return os.path.basename(os.path.normpath(name)) if os.path.isabs(name) else str(name)
