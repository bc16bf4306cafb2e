"""What an emulated Ascend card says of itself, as torch_npu's csrc/npu/Module.cpp defines it."""

import os
import re

from opcheck.core.job import Job
from opcheck.devices.npu.chips import CARDS, usual_card
from opcheck.tracer.profiles.npu.published import release_of
from opcheck.tracer.profiles.profile import CardFacts

_CAPABILITY = "TORCH_NPU_DEVICE_CAPABILITY"
_MAJOR_AND_MINOR = re.compile(r"([0-9]+)\.([0-9]+)")
_ONLY_ON_CUDA = """major minor is_multi_gpu_board is_integrated multi_processor_count max_threads_per_multi_processor
    warp_size regs_per_multiprocessor gcnArchName"""
_PROPERTIES = {
    **dict.fromkeys(_ONLY_ON_CUDA.split()),
    # No open source gives these for each card, so they are only plausible.
    "cube_core_num": 20,
    "vector_core_num": 40,
    "L2_cache_size": 192 * 2**20,
    "uuid": "00000000-0000-0000-0000-000000000000",
}


def card_name(job: Job) -> str:
    """Return the name of the card that the job sees."""
    return job.card or usual_card(job.chip)


def card_facts(job: Job) -> CardFacts:
    """Return the facts of that card. It has a capability only if the user has made one up for it."""
    given = _CAPABILITY in release_of(job).variables and _MAJOR_AND_MINOR.fullmatch(os.environ.get(_CAPABILITY, ""))
    capability = (int(given[1]), int(given[2])) if given else None
    return CardFacts(card_name(job), CARDS[card_name(job)].gib * 2**30, _PROPERTIES, capability)
