"""Notes what each HTTP response held, so that the command can tell a whole download from any other file."""

import functools
import http
from collections.abc import AsyncIterator, Iterator
from typing import Any

from opcheck.core.facts import DownloadEnded, DownloadStarted
from opcheck.core.fingerprints import FIRST_BYTES, Fingerprint
from opcheck.tracer.fact_log import FactLog
from opcheck.tracer.run import Run

_BODY = "_opcheck_body"  # the attribute of a response that holds its `Body`


class Body:
    """The bytes of one response, as the program reads them."""

    def __init__(self, log: FactLog, status: int) -> None:
        self._log = log
        self._is_a_range = status == http.HTTPStatus.PARTIAL_CONTENT  # the other ranges may never come
        self._first_bytes = ""
        self._fingerprint = Fingerprint()

    def add(self, chunk: bytes | memoryview) -> None:
        if chunk and not self._first_bytes:
            self._first_bytes = chunk[:FIRST_BYTES].hex()
            self._log.write(DownloadStarted(self._first_bytes))
        self._fingerprint = self._fingerprint.extended(chunk)

    def end(self) -> None:
        if self._first_bytes and not self._is_a_range:
            self._log.write(DownloadEnded(self._first_bytes, *self._fingerprint))


def install(run: Run) -> None:
    def wrap(owner: Any, name: str, around: Any) -> None:
        run.patches.wrap(owner, name, functools.partial(around, run.log))

    def patch_http_client(client: Any) -> None:
        for name in ("read", "read1"):
            wrap(client.HTTPResponse, name, _read)
        wrap(client.HTTPResponse, "readinto", _read_into)

    def patch_httpx(httpx: Any) -> None:
        wrap(httpx.Response, "iter_bytes", _iterate_httpx)
        wrap(httpx.Response, "aiter_bytes", _await_httpx)

    run.after_import("http.client", patch_http_client)
    run.after_import("urllib3.response", lambda module: wrap(module.HTTPResponse, "stream", _stream_urllib3))
    run.after_import("aiohttp.client_reqrep", lambda module: wrap(module.ClientResponse, "start", _start_aiohttp))
    for name in ("httpx", "httpx2"):
        run.after_import(name, patch_httpx)


def _read(log: FactLog, real: Any, response: Any, *args: Any, **kwargs: Any) -> Any:
    was_open = not response.isclosed()
    chunk = real(response, *args, **kwargs)
    if was_open:
        _note_chunk(log, response, chunk)
    return chunk


def _read_into(log: FactLog, real: Any, response: Any, b: Any) -> Any:
    was_open = not response.isclosed()
    count = real(response, b)
    if was_open:
        _note_chunk(log, response, memoryview(b).cast("B")[:count])
    return count


def _note_chunk(log: FactLog, response: Any, chunk: bytes | memoryview) -> None:
    """`length` is what is still to come. If the server gave none, the response closes at its end."""
    if _BODY not in vars(response):
        setattr(response, _BODY, Body(log, response.status))
    if body := getattr(response, _BODY):
        body.add(chunk)
        if response.length == 0 or (response.length is None and response.isclosed()):
            body.end()
            setattr(response, _BODY, None)


def _stream_urllib3(log: FactLog, real: Any, response: Any, *args: Any, **kwargs: Any) -> Iterator[bytes]:
    """urllib3 unpacks a compressed response, and reads a chunked one without `http.client`."""
    chunks: Iterator[bytes] = real(response, *args, **kwargs)
    if not response.chunked and "Content-Encoding" not in response.headers:
        yield from chunks
        return
    body = Body(log, response.status)
    for chunk in chunks:
        body.add(chunk)
        yield chunk
    if not response.length_remaining:
        body.end()


def _iterate_httpx(log: FactLog, real: Any, response: Any, *args: Any, **kwargs: Any) -> Iterator[bytes]:
    body = Body(log, response.status_code)
    for chunk in real(response, *args, **kwargs):
        body.add(chunk)
        yield chunk
    body.end()


async def _await_httpx(log: FactLog, real: Any, response: Any, *args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
    body = Body(log, response.status_code)
    async for chunk in real(response, *args, **kwargs):
        body.add(chunk)
        yield chunk
    body.end()


async def _start_aiohttp(log: FactLog, real: Any, response: Any, *args: Any, **kwargs: Any) -> Any:
    """aiohttp has no one place that gives the bytes. So only the start and the end of a response are noted."""
    result = await real(response, *args, **kwargs)
    log.write(DownloadStarted(""))
    if response.status != http.HTTPStatus.PARTIAL_CONTENT:
        response.content.on_eof(lambda: log.write(DownloadEnded("", 0, 0)))
    return result
