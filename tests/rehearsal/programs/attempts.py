"""`python attempts.py FILE` runs each line of a file as one attempt, and prints what became of each."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import urllib.request


def sh(command):
    subprocess.run(["bash", "-c", command], check=True, capture_output=True, timeout=60)


def urlopen(method, url, **options):
    return urllib.request.urlopen(urllib.request.Request(url, method=method), **options).read()


def with_async_httpx(module, method, url, **options):
    async def send():
        async with module.AsyncClient(**options) as client:
            return (await client.request(method, url)).content

    return asyncio.run(send())


def with_aiohttp(method, url, **options):
    import aiohttp

    async def send():
        async with aiohttp.ClientSession() as session:
            if method == "WEBSOCKET":
                return await session.ws_connect(url)
            async with session.request(method, url, **options) as response:
                return await response.read()

    return asyncio.run(send())


def unix(address, kind=socket.SOCK_STREAM):
    client = socket.socket(socket.AF_UNIX, kind)
    client.connect(address)
    return client


def udp():
    return socket.socket(type=socket.SOCK_DGRAM)


def save(path, data):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)


if __name__ == "__main__":
    results = {}
    with open(sys.argv[1]) as lines:
        for attempt in lines.read().splitlines():
            try:
                exec(attempt)
                results[attempt] = "done"
            except Exception as error:
                results[attempt] = type(error).__name__
    print(json.dumps(results), flush=True)
