# The options with which a user keeps a library away from what a target lacks. They are model-labelled.
# `files` are the library's own. A finding there, or one whose dtype comes from there, gets this cause and this fix.

- files: ["ultralytics/*"]
  ops: [to, contiguous, "_fused_adam*"]
  device: npu
  says: ultralytics takes its path for CUDA
  fix: Pass `device=npu:0` to it, and leave transfer_to_npu out.
  url: https://github.com/ultralytics/ultralytics/blob/v8.4.190/ultralytics/cfg/default.yaml
- files: ["transformers/trainer*", "accelerate/optimizer.py"]
  ops: ["_fused_adam*"]
  device: npu
  says: the Trainer uses torch's fused AdamW, which is its default
  fix: Pass `optim="adamw_torch"` to TrainingArguments.
  url: https://github.com/huggingface/transformers/blob/v5.27.1/src/transformers/training_args.py#L811
- files: ["transformers/*"]
  ops: ["flash_attn*"]
  device: npu
  says: transformers is asked for flash-attn
  fix: Pass `attn_implementation="sdpa"` where the model is loaded.
  url: https://github.com/huggingface/transformers/blob/v5.27.1/src/transformers/modeling_utils.py
- files: ["transformers/quantizers/*", "transformers/integrations/bitsandbytes.py", "peft/*"]
  ops: [bitsandbytes]
  device: npu
  says: the model is quantized with bitsandbytes, whose manual has no NPU
  fix: Leave `quantization_config` out, and uninstall bitsandbytes. Or test it on a card, and pass `--have bitsandbytes`.
  url: https://github.com/huggingface/transformers/blob/v5.27.1/src/transformers/quantizers/quantizer_bnb_4bit.py
- files: ["torchaudio/functional/functional.py"]
  ops: [rand, istft]
  device: npu
  says: torchaudio computes with complex numbers here
  fix: Run this transform on the host, with `.cpu()` on it and on its input.
  url: https://github.com/pytorch/audio/blob/v2.9.1/src/torchaudio/functional/functional.py
- files: ["monai/transforms/*"]
  ops: [nn.functional.grid_sample]
  device: npu
  says: MONAI's transform resamples in float64
  fix: Pass `dtype=torch.float32` to the transform if it takes one, or leave its `device` out so that it runs on the host.
  url: https://github.com/Project-MONAI/MONAI/blob/1.6.2/monai/transforms/spatial/array.py
