"""Under `--no-weights`, weights need not exist. A model gets made-up ones, and none are downloaded."""

import functools

from opcheck.tracer.card.absent_weights import files, pretrained
from opcheck.tracer.run import Run


def install(run: Run) -> None:
    files.install(run)
    run.after_import("transformers.modeling_utils", functools.partial(pretrained.patch_transformers, run))
    run.after_import("diffusers.models.modeling_utils", functools.partial(pretrained.patch_diffusers, run))
    run.after_import("diffusers.pipelines.pipeline_utils", functools.partial(pretrained.patch_pipelines, run))
