"""Puts a card and its profile in place of the parts of torch that they stand for."""

from opcheck.tracer.card import installation
from opcheck.tracer.profiles import accelerator, autocast, compiler, distributed, failures, imports, libraries, tools
from opcheck.tracer.profiles.translator import Translator
from opcheck.tracer.run import Run


def installed_translator(run: Run, real: str | None) -> Translator:
    """Return the run's translator, with every patch made. `real` is the type of the card that is really here."""
    translator = Translator(run, None if run.job.no_weights else real)
    installation.install(translator.emulation, translator.parse)
    for profile in translator.profiles.values():
        profile.install(translator)
    for part in (accelerator, autocast, compiler, distributed, libraries, tools, imports, failures):
        part.install(translator)
    if translator.porting.is_open:
        translator.porting.start()
    return translator
