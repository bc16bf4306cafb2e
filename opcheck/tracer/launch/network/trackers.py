"""Turns off experiment trackers. The rehearsal would refuse their uploads, and the job would then wait or fail.

Each library is changed as it is loaded, so that a program's own `mode="online"` or server address has no effect.
"""

import functools
import inspect
import os
import urllib.parse
from collections.abc import Callable
from typing import Any

from opcheck.core.job import NO_UPLOADS
from opcheck.tracer.loading import Load, around_loading
from opcheck.tracer.patches import argument, with_argument
from opcheck.tracer.places import Owner
from opcheck.tracer.run import Run

_MLFLOW_STORES = ("mlflow.tracking._tracking_service.registry", "mlflow.tracking._model_registry.registry")


def install(run: Run) -> None:
    os.environ.update(NO_UPLOADS)  # a launch script may have set them again
    libraries = _Libraries(run)
    changes: dict[str, Callable[[Any], None]] = {
        "wandb": libraries.disable,
        "swanlab": libraries.disable,
        "neptune.metadata_containers.metadata_container": libraries.keep_neptune_in_memory,
        "comet_ml": libraries.keep_comet_offline,
        "clearml": lambda _: None,  # its switch is all that it needs
        "trackio": libraries.keep_trackio_local,
        **dict.fromkeys(_MLFLOW_STORES, libraries.keep_mlflow_local),
    }

    def load_and_change(name: str, load: Load, module: Any) -> None:
        os.environ.update(NO_UPLOADS)  # and so may the program
        load(module)
        is_user_file = run.places.classify(module.__file__)[0] is Owner.USER and not hasattr(module, "__path__")
        if "." in name or not is_user_file:  # a file of the user's may have a library's name
            changes[name](module)

    around_loading({name: functools.partial(load_and_change, name) for name in changes})


class _Libraries:
    def __init__(self, run: Run) -> None:
        self._patches = run.patches
        self._folder = run.folder

    def disable(self, tracker: Any) -> None:
        """Change wandb or SwanLab, which have the same interface."""
        self._force(tracker, "init", mode="disabled")
        self._patches.replace(tracker, "login", lambda *_, **__: True)

    def keep_neptune_in_memory(self, module: Any) -> None:
        def start(real: Any, /, *args: Any, **kwargs: Any) -> None:
            is_only_reading = kwargs.get("mode") == module.Mode.READ_ONLY
            real(*args, **kwargs if is_only_reading else {**kwargs, "mode": module.Mode.DEBUG})

        self._patches.wrap(module.MetadataContainer, "__init__", start)

    def keep_comet_offline(self, comet: Any) -> None:
        self._force(comet.Experiment, "__init__", disabled=True)
        if hasattr(comet, "start"):  # older releases have only the class
            self._force(comet, "start", online=False)

    def keep_trackio_local(self, trackio: Any) -> None:
        remote = ("space_id", "server_url", "dataset_id", "bucket_id", "webhook_url")
        taken = inspect.signature(trackio.init).parameters

        def start(real: Any, /, *args: Any, **kwargs: Any) -> Any:
            for name in remote:
                os.environ.pop(f"TRACKIO_{name.upper()}", None)
            return real(*args, **kwargs)

        self._patches.wrap(trackio, "init", start)
        self._force(trackio, "init", **{name: None for name in remote if name in taken})

    def keep_mlflow_local(self, module: Any) -> None:
        """Give each server's part to a folder. A store that is a file already is rehearsed like any other."""

        def store_for(real: Any, registry: Any, /, *args: Any, **kwargs: Any) -> Any:
            asked = argument(args, kwargs, 0, "resolved_store_uri")
            if urllib.parse.urlparse(asked).scheme in ("", "file", "sqlite") and not asked.startswith("databricks"):
                return real(registry, *args, **kwargs)
            local = "file://" + urllib.parse.quote(os.path.join(self._folder, "mlflow"))
            args, kwargs = with_argument(args, kwargs, 0, "resolved_store_uri", local)
            return real(registry, *(local if value == asked else value for value in args), **kwargs)

        registry = (
            module.TrackingStoreRegistry
            if "_tracking_service" in module.__name__
            else module.ModelRegistryStoreRegistry
        )
        self._patches.wrap(registry, "_get_store_with_resolved_uri", store_for)

    def _force(self, owner: Any, function: str, **forced: Any) -> None:
        """Have a function always get these arguments, whether the program gives its own by name or by position."""

        def call(real: Any, /, *args: Any, **kwargs: Any) -> Any:
            parameters = inspect.signature(real).parameters.values()
            positions = {
                parameter.name: index
                for index, parameter in enumerate(parameters)
                if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            }
            for name, value in forced.items():
                args, kwargs = with_argument(args, kwargs, positions.get(name, len(args)), name, value)
            return real(*args, **kwargs)

        self._patches.wrap(owner, function, call)
