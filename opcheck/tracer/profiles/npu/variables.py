"""The variables of the environment that choose cards. A program sets them before it first uses one."""

import os
from itertools import pairwise

from opcheck.core.circumstances import Given
from opcheck.core.facts import ApiUsed
from opcheck.tracer.card.cards import visible_cards
from opcheck.tracer.profiles.translator import Translator


def check(translator: Translator) -> None:
    """Note a choice of cards that an NPU ignores or refuses."""
    npu = translator.profiles["npu"]
    cuda = translator.profiles["cuda"]
    numbers = [int(card) for card in visible_cards(npu) if card.isdecimal()]
    if any(earlier >= later for earlier, later in pairwise(numbers)):
        _note(translator, npu.visible_cards, Given.UNSORTED_CARDS)
    is_inherited = os.environ.get(cuda.visible_cards) == translator.run.job.cuda_cards
    is_set_by_the_job = cuda.visible_cards in translator.run.variables_set or not is_inherited
    if is_set_by_the_job and visible_cards(cuda) not in ([], ["0"]) and not numbers:
        _note(translator, cuda.visible_cards, Given.NOTHING)


def _note(translator: Translator, variable: str, given: Given) -> None:
    user, library = translator.run.variables_set.get(variable) or (translator.run.places.here()[0], None)
    translator.run.log.say(ApiUsed("api", variable, user, library, given))
