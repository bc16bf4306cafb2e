"""An NVIDIA GPU."""

from opcheck.tracer.emulate.cuda.api import install
from opcheck.tracer.emulate.cuda.autocast_lists import autocast_lists
from opcheck.tracer.emulate.profile import Profile

PROFILE = Profile(
    device="cuda",
    card_names={"cuda": "NVIDIA A100 (emulated)"},
    autocast=autocast_lists,
    install=install,
    own_words=r"\bcuda\b",
    collectives="nccl",
    visible_cards="CUDA_VISIBLE_DEVICES",
    refusal=AssertionError("Torch not compiled with CUDA enabled"),
    dispatch_key="CUDA",
    type_number=1,
)
