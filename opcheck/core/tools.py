"""Tells the strings with which a program asks for NVIDIA's tools outside torch."""

import re

STARTS_NVIDIA_SMI = re.compile(r"(^|[;|&(]\s*)(\S*/)?nvidia-smi(\s+-|\s+topo|\s*$|\s*[|>;&)])")
ONNX_PROVIDERS = ("CUDAExecutionProvider", "TensorrtExecutionProvider")
