"""Prints the kernels that make an operator fall back according to its route, but that an ordinary run never reaches.

Routes are followed with a dispatch mode, which can change the path that ATen takes. The profiler changes nothing.
"""

import contextlib
import itertools

import torch

from opcheck.knowledge.targets import find_bundled, resolver_for
from opcheck.worker.samples.opinfo import OpInfoSource, database

routes = resolver_for(find_bundled("npu")).routes
settings = torch._C._profiler._ExperimentalConfig(capture_overload_names=True)
for op in database():
    route = routes.route(op, "float32")
    if expected := {step.kernel for step in route.steps if step.kernel in routes.missing} if route else ():
        samples = list(itertools.islice(OpInfoSource(op).samples(torch.float32, False), 400))
        with torch.profiler.profile(experimental_config=settings) as profile:
            for sample in samples:
                with contextlib.suppress(RuntimeError):
                    args, kwargs = sample.arguments("cpu")
                    sample.function(*args, **kwargs)
        ran = {f"{event.name}.{event.overload_name}".removeprefix("aten::").rstrip(".") for event in profile.events()}
        print(op, *sorted(expected - ran) if samples else ())
