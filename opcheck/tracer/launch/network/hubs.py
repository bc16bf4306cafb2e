"""Lets the clients of model hubs download, with their native code too, and skips their uploads without an error."""

import concurrent.futures
import contextlib
import functools
import inspect
import os
import re
import threading
import time
from collections.abc import Iterator
from typing import Any, NoReturn

from opcheck.core.facts import DownloadEnded, DownloadStarted, HubFileDownloaded
from opcheck.core.fingerprints import fingerprint_of
from opcheck.core.firewall_messages import NativeDownload, tell
from opcheck.tracer.launch.network.clients import may_send, on_refusal, request_to
from opcheck.tracer.patches import argument
from opcheck.tracer.run import Run

# These prepare an upload for long before they send it, so they are skipped at once. Any other method is skipped
# at its first request that is refused.
_UPLOAD_METHOD = re.compile(
    r"(create|delete|permanently_delete|upload|preupload|push|update|move|duplicate|super_squash|merge|add|set)_.*"
    r"|batch_bucket_files|sync_bucket"
)
_CLIENT_MODULES = ("huggingface_hub.hf_api", "modelscope.hub.api", "modelscope_hub.api")
# Each of these returns the path of a file or a folder that it has downloaded whole, or found in its cache.
_DOWNLOADING_FUNCTIONS = {
    "huggingface_hub.file_download": "hf_hub_download",
    "modelscope.hub.file_download": "model_file_download",
    "modelscope.hub.snapshot_download": "snapshot_download",
    "modelscope_hub._download": "DownloadManager.download_file",
    "torch.hub": "_get_cache_or_reload",
}
_CLOCK_STEP_NS = 20_000_000  # a file's mtime comes from a clock that lags by up to this


class _RequestRefused(BaseException):
    """Ends a method of a hub's client. It is no `Exception`, so that the client does not try again."""


def install(run: Run) -> None:
    hubs = _Hubs(run)
    for name in _CLIENT_MODULES:
        run.after_import(name, hubs.skip_uploads)
    for name, function in _DOWNLOADING_FUNCTIONS.items():
        run.after_import(name, functools.partial(hubs.note_downloads, function))
    run.after_import("hf_transfer", lambda module: run.patches.wrap(module, "download", hubs.download_with_hf_transfer))
    run.after_import("hf_xet", hubs.allow_xet_downloads)


class _Hubs:
    def __init__(self, run: Run) -> None:
        self._patches = run.patches
        self._log = run.log
        self._thread = threading.local()

    def skip_uploads(self, module: Any) -> None:
        """Have each method that would change a hub return as if it had."""
        client = module.HfApi if hasattr(module, "HfApi") else module.HubApi
        for name in dir(client):
            if not name.startswith("_") and inspect.isfunction(inspect.getattr_static(client, name)):
                self._patches.wrap(client, name, functools.partial(self._call_or_skip, module, name))
                if hasattr(module, "api") and inspect.ismethod(getattr(module, name, None)):  # bound as it loaded
                    self._patches.add(module, name, getattr(module.api, name))

    def note_downloads(self, function: str, module: Any) -> None:
        class_name, _, name = function.rpartition(".")
        self._patches.wrap(getattr(module, class_name) if class_name else module, name, self._download)

    def allow_xet_downloads(self, module: Any) -> None:
        if hasattr(module, "download_files"):
            self._patches.wrap(module, "download_files", self._download_with_xet)

    def download_with_hf_transfer(self, real: Any, /, *args: Any, **kwargs: Any) -> Any:
        with self._noting_the_end(), self._native_download():
            result = real(*args, **kwargs)
        self._note_file(os.fspath(argument(args, kwargs, 1, "filename")))
        return result

    def _download_with_xet(self, real: Any, /, *args: Any, **kwargs: Any) -> Any:
        with self._noting_the_end(), self._native_download():
            paths = real(*args, **kwargs)
        for path in paths:
            self._note_file(path)
        return paths

    def _download(self, real: Any, /, *args: Any, **kwargs: Any) -> Any:
        started_at = time.time_ns() - _CLOCK_STEP_NS
        with self._native_download():
            result = real(*args, **kwargs)
        if isinstance(result, str | os.PathLike):
            for path in _files_in(os.fspath(result)):
                if os.path.isfile(path) and os.stat(path).st_mtime_ns >= started_at:
                    self._note_file(path)
        return result

    def _note_file(self, path: str) -> None:
        self._log.say(HubFileDownloaded(os.path.realpath(path), *fingerprint_of(path)))

    @contextlib.contextmanager
    def _noting_the_end(self) -> Iterator[None]:
        """A download that raises an error stays unfinished."""
        self._log.write(DownloadStarted(""))
        yield
        self._log.write(DownloadEnded("", 0, 0))

    @contextlib.contextmanager
    def _native_download(self) -> Iterator[None]:
        was_running = getattr(self._thread, "is_downloading", False)
        self._thread.is_downloading = True
        tell(NativeDownload(is_running=True))
        try:
            yield
        finally:
            self._thread.is_downloading = was_running
            tell(NativeDownload(is_running=was_running))

    def _call_or_skip(self, module: Any, name: str, real: Any, client: Any, /, *args: Any, **kwargs: Any) -> Any:
        if name == "download_bucket_files":
            with self._native_download():
                return real(client, *args, **kwargs)
        if on_refusal.get():  # the outermost method is the one that is skipped
            return real(client, *args, **kwargs)
        if not _UPLOAD_METHOD.fullmatch(name) or _may_change(client):
            token = on_refusal.set(_end_the_method)
            try:
                return real(client, *args, **kwargs)
            except _RequestRefused:
                pass
            finally:
                on_refusal.reset(token)
        self._log.note("the job's uploads to a model hub were skipped")
        return _result_of_skipped(module, name, client, args, kwargs)


def _end_the_method() -> NoReturn:
    raise _RequestRefused


def _may_change(client: Any) -> bool:
    """Return whether the user allows changes to a client's hub, or the job runs that hub itself."""
    endpoint = getattr(client, "endpoint", None) or getattr(getattr(client, "_config", None), "endpoint", None)
    return isinstance(endpoint, str) and may_send(request_to("POST", endpoint, is_proxied=False))


def _result_of_skipped(module: Any, name: str, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result = None
    if hasattr(module, "RepoUrl") and (repository := str(argument(args, kwargs, 0, "repo_id", ""))):
        if "/" not in repository:
            repository = f"user/{repository}"
        if name == "create_repo":
            result = module.RepoUrl(f"{client.endpoint}/{repository}", client.endpoint)
        elif name in ("create_commit", "upload_file", "upload_folder"):
            address = f"https://huggingface.co/{repository}/commit/{'0' * 40}"
            result = module.CommitInfo(commit_url=address, commit_message="", commit_description="", oid="0" * 40)
    if not kwargs.get("run_as_future"):
        return result
    future: concurrent.futures.Future[Any] = concurrent.futures.Future()
    future.set_result(result)
    return future


def _files_in(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    return [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
