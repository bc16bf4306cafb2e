"""Holds every patch of a traced process against its original, and writes the faults to a file as JSON."""

import contextlib
import gc
import importlib
import inspect
import json
import sys

from opcheck.tracer.patches import Patches

# torch's compiler reads the attributes of many functions as it is imported. The others are patched once imported.
LATE = ("torch._dynamo", "torch.utils.cpp_extension", "torch.nn.attention.flex_attention", "safetensors.torch")
POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def sort_of(thing):
    if isinstance(thing, staticmethod | classmethod):
        return type(thing).__name__
    return "class" if isinstance(thing, type) else "function" if callable(thing) else "value"


def signature_of(thing):
    with contextlib.suppress(ValueError, TypeError):
        return inspect.signature(thing)


def calls_of(signature):
    """The ways to call a function: with all that it takes and with the least, each by position and by name."""
    named = [one for one in signature.parameters.values() if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    for given in (named, [one for one in named if one.default is one.empty]):
        for kinds in (POSITIONAL, POSITIONAL[:1]):
            by_position = [one for one in given if one.kind in kinds or one.name in ("self", "cls")]
            yield [None] * len(by_position), {one.name: None for one in given if one not in by_position}


def refused_calls(original, acts_as, leading=()):
    wanted, offered = signature_of(original), signature_of(acts_as)
    for args, kwargs in calls_of(wanted) if wanted and offered else ():
        try:
            offered.bind(*leading, *args, **kwargs)
        except TypeError as error:
            yield f"it refuses a call that the original takes: {error}"


def faults_of(patch):
    if sort_of(patch.original) != sort_of(patch.replacement):
        yield f"a {sort_of(patch.original)} became a {sort_of(patch.replacement)}"
        return
    original, replacement = (getattr(one, "__func__", one) for one in (patch.original, patch.replacement))
    if not callable(original):
        return
    for name in (*(name for name in dir(original) if not name.startswith("_")), "__wrapped__"):
        if hasattr(original, name) and not hasattr(replacement, name):
            yield f"it lacks {name}"
        elif isinstance(original, type) and inspect.isfunction(method := getattr(original, name, None)):
            yield from (f"{name}: {fault}" for fault in refused_calls(method, getattr(replacement, name)))
    for name in ("__name__", "__module__", "__doc__"):
        if hasattr(original, name) and getattr(original, name) != getattr(replacement, name):
            yield f"its {name} differs"
    if signature_of(original) not in (None, signature_of(replacement)):
        yield "its signature differs"
    acts_as = patch.acts_as
    if isinstance(acts_as, type) and acts_as.__init__ is not object.__init__:
        yield from refused_calls(original, acts_as.__init__, [None])
    else:
        yield from refused_calls(original, acts_as, [None] * patch.is_given_the_original)


if __name__ == "__main__":
    import torch

    for module in LATE:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    torch.ones(1, device="cuda") + 1
    patches = [patch for one in gc.get_objects() if type(one) is Patches for patch in one.made]
    faults = sorted({f"{patch.name}: {fault}" for patch in patches for fault in faults_of(patch)})
    with open(sys.argv[1], "w") as file:
        json.dump({"patches": len(patches), "faults": faults}, file)
