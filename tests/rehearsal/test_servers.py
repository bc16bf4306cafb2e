"""A job may talk to itself and download. Nothing else reaches a server. The servers themselves are the judges."""

import importlib.util
import os
import random
import shutil
import socket
import uuid
from pathlib import Path

import pytest
from helpers import opcheck, write
from rehearsal.servers import WebServer, certificate_for, listening, was_reached

from opcheck.core.errors import OpcheckError
from opcheck.rehearsal.firewall.allowed import Server, parse_server

CLIENTS = {
    "urllib": "urlopen({method!r}, {url!r})",
    "http": "import http.client; c = http.client.HTTPConnection({address!r}); "
    "c.request({method!r}, '/'); c.getresponse()",
    "requests": "import requests; requests.request({method!r}, {url!r})",
    "urllib3": "import urllib3; urllib3.PoolManager().request({method!r}, {url!r}, retries=False)",
    "httpx": "import httpx; httpx.request({method!r}, {url!r})",
    "httpx._client": "import httpx; with_async_httpx(httpx, {method!r}, {url!r})",
    "httpx2": "import httpx2; httpx2.request({method!r}, {url!r})",
    "aiohttp": "with_aiohttp({method!r}, {url!r})",
}
HUB_CHANGES = """create_repo("me/m"); delete_repo("me/m"); create_tag("me/m", tag="v1"); restart_space("me/demo")
upload_file(path_or_fileobj=b"x", path_in_repo="a", repo_id="me/m"); pause_space("me/demo"); unlike("me/m")
request_space_hardware("me/demo", "a100-large"); comment_discussion("me/m", 1, "accuracy: 0.1")
change_discussion_status("me/m", 1, "closed"); grant_access("me/m", "someone"); rename_discussion("me/m", 1, "a")
run_job(image="python:3.12", command=["true"], flavor="a100-large", namespace="me")
cancel_access_request("me/m", "a")"""


def requests_by_each_client(methods, server, url=None):
    installed = (code for name, code in CLIENTS.items() if importlib.util.find_spec(name.partition(".")[0]))
    url = url or server.url
    return [code.format(method=method, url=url, address=server.address) for code in installed for method in methods]


def done(outcomes):
    return [attempt for attempt, outcome in outcomes.items() if outcome == "done"]


def test_each_http_client_reads_and_changes_nothing(machine, web):
    reads = requests_by_each_client(["GET", "HEAD", "OPTIONS"], web)
    changes = requests_by_each_client(["POST", "PUT", "PATCH", "DELETE", "MKCOL"], web)
    changes += [
        f"import requests; s = requests.Session(); s.get({web.url!r}); s.put({web.url!r})",
        f"import httpx; c = httpx.Client(); c.get({web.url!r}); c.put({web.url!r})",
        f"with_aiohttp('WEBSOCKET', '{web.url}/websocket')",
    ]
    verdict, outcomes = machine.attempt(reads + changes)
    assert done(outcomes) == reads and web.changes == [] and len(web.requests) == len(reads) + 2
    assert verdict["refused"] == [web.address]


def test_a_refusal_is_the_error_that_each_client_raises_for_a_server_that_is_down(machine, web):
    _, outcomes = machine.attempt(requests_by_each_client(["POST"], web))
    usual = {"URLError", "PermissionError", "ConnectionError", "ProtocolError", "ConnectError", "ClientOSError"}
    assert set(outcomes.values()) == usual


@pytest.mark.skipif(not shutil.which("openssl"), reason="it needs openssl to make a certificate")
@pytest.mark.parametrize("allowed", [False, True], ids=["refused", "allowed"])
def test_behind_a_proxy_the_real_server_decides(machine, web, monkeypatch, allowed):
    certificate = certificate_for("bucket.test", machine.top / "certificate.pem")
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.setenv(name, str(certificate))
    monkeypatch.setenv("http_proxy", web.url), monkeypatch.setenv("https_proxy", web.url)
    with WebServer(certificate) as secure:
        urls = [f"https://bucket.test:{secure.server_port}/a", "http://bucket.test/a"]
        clients = [CLIENTS[name] for name in ("urllib", "requests", "httpx")]
        clients.append(f"with_aiohttp({{method!r}}, {{url!r}}, proxy={web.url!r})")
        reads, changes = ([c.format(method=m, url=url) for c in clients for url in urls] for m in ("GET", "PUT"))
        tool = f"sh('curl -fsS -X PUT {urls[1]}')"
        verdict, outcomes = machine.attempt([*reads, *changes, tool], *["--allow", "Bucket.Test"] * allowed)
        assert done(outcomes) == reads + changes * allowed
        assert secure.changes == web.changes == ["PUT /a"] * len(clients) * allowed
        named = set() if allowed else {"bucket.test:80", f"bucket.test:{secure.server_port}"}
        assert set(verdict["refused"]) - {web.address} == named


def test_a_redirect_does_not_carry_a_change_to_another_server(machine, web):
    with WebServer() as other:
        web.redirect_to = other.url
        attempts = requests_by_each_client(["PUT"], web, f"{web.url}/redirect")
        verdict, _ = machine.attempt(attempts, "--allow", web.address)
        assert web.changes and other.requests == [] and verdict["refused"] == [other.address]


def test_no_other_connection_is_made_by_python_or_by_a_tool(machine):
    name = f"opcheck-test-{uuid.uuid4()}"
    tcp = listening(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))
    connected, unconnected = (listening(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)) for _ in "12")
    daemon = listening(socket.AF_UNIX, socket.SOCK_STREAM, "daemon.sock")
    syslog = listening(socket.AF_UNIX, socket.SOCK_DGRAM, "log.sock")
    abstract = listening(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{name}")
    os.symlink(os.path.abspath("daemon.sock"), machine.temporary / "link.sock")
    port, udp_port, other_udp_port = (server.getsockname()[1] for server in (tcp, connected, unconnected))
    attempts = [
        f"socket.create_connection(('localhost', {port}))",
        f"socket.create_connection(('0.0.0.0', {port}))",
        f"socket.socket(socket.AF_INET6).connect(('::ffff:127.0.0.1', {port}))",
        f"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {port}))",
        f"asyncio.run(asyncio.open_connection('127.0.0.1', {port}))",
        f"import smtplib; smtplib.SMTP('127.0.0.1', {port})",
        f"import ftplib; ftplib.FTP().connect('127.0.0.1', {port})",
        f"sh('echo FLUSHALL > /dev/tcp/127.0.0.1/{port}')",
        f"sh('curl -X DELETE 127.0.0.1:{port}')",
        f"sh('git ls-remote git://127.0.0.1:{port}/a')",
        f"""sh('python -I -c "import urllib.request as r; """
        f"""r.urlopen(\\\\"http://127.0.0.1:{port}\\\\", b\\\\"x\\\\")"')""",
        f"udp().sendto(b'x', ('127.0.0.1', {other_udp_port}))",
        f"udp().sendmsg([b'x'], [], 0, ('127.0.0.1', {other_udp_port}))",
        "unix('daemon.sock')",
        "unix(os.environ['TMPDIR'] + '/link.sock')",
        "sh('curl --unix-socket daemon.sock http://docker/version')",
        "import httpx; httpx.Client(transport=httpx.HTTPTransport(uds='daemon.sock')).get('http://docker/version')",
        "socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'x', 'log.sock')",
        f"unix('\\0{name}')",
    ]
    caught = f"sh('echo x > /dev/udp/127.0.0.1/{udp_port}')"
    verdict, outcomes = machine.attempt([*attempts, caught])
    servers = [tcp, connected, unconnected, daemon, syslog, abstract]
    assert done(outcomes) == [caught] and not any(map(was_reached, servers))
    hosts = {f"127.0.0.1:{number}" for number in (port, udp_port, other_udp_port)} | {f"0.0.0.0:{port}"}
    assert set(verdict["refused"]) == {*hosts, os.path.abspath("daemon.sock"), os.path.abspath("log.sock"), f"@{name}"}

    options = ("--allow", "localhost,./daemon.sock,./log.sock", "--allow", f"@{name}")
    verdict, _ = machine.attempt([*attempts[:1], *attempts[-8:-4], *attempts[-2:], caught], *options)
    assert all(map(was_reached, servers)) and verdict["refused"] == []


def test_a_job_talks_to_its_own_processes(machine):
    serve = "server = http.server.HTTPServer(('', 0), http.server.BaseHTTPRequestHandler)"
    attempts = [
        f"import http.server, threading; {serve}; threading.Thread(target=server.serve_forever, daemon=True).start()",
        "import requests; assert requests.post(f'http://localhost:{server.server_port}').status_code == 501",
        "import httpx; assert httpx.put(f'http://127.0.0.1:{server.server_port}').status_code == 501",
        "sh(f'echo x > /dev/tcp/127.0.0.1/{server.server_port}')",
        "a = udp(); a.bind(('127.0.0.1', 0)); b = udp(); b.sendto(b'x', a.getsockname())",
        "a.sendto(b'y', a.recvfrom(1)[1]); assert b.recv(1) == b'y'",
        "a = socket.socket(socket.AF_UNIX); a.bind(''); a.listen(); unix(a.getsockname())",
        "a = socket.socket(socket.AF_UNIX); a.bind('/tmp/own.sock'); a.listen(); "
        "os.rename('/tmp/own.sock', '/tmp/b.sock')",
        "unix('/tmp/b.sock')",
        "a = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); a.bind('own.sock')",
        "a.sendto(b'x', 'own.sock'); a.sendmsg([b'y'], [], 0, 'own.sock'); assert a.recv(1) + a.recv(1) == b'xy'",
        "import multiprocessing, tempfile; tempfile.tempdir = '/tmp'; "
        "m = multiprocessing.Manager(); m.dict(a=1)['a']; m.shutdown()",
        "a = socket.socket(); a.bind(('127.0.0.1', 0)); assert socket.socket().connect_ex(a.getsockname()) == 111",
        "a = udp(); a.connect(('127.0.0.1', 9)); assert a.getsockname()[0] == '127.0.0.1'",
        "socket.getaddrinfo('localhost', 29500)",
    ]
    verdict, outcomes = machine.attempt(attempts)
    assert outcomes == dict.fromkeys(attempts, "done") and verdict["refused"] == []


def test_each_change_to_a_hub_is_skipped_without_an_error(machine, web, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", web.url), monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    changes = [f"hub.{call.strip()}" for line in HUB_CHANGES.splitlines() for call in line.split(";")]
    attempts = ["import huggingface_hub as hub", "hub.get_paths_info('me/m', 'a')", *changes]
    verdict, outcomes = machine.attempt(attempts)
    assert done(outcomes) == attempts and web.changes == ["POST /api/models/me/m/paths-info/main"]
    assert verdict["refused"] == [web.address] and "the job's uploads to a model hub were skipped" in verdict["notes"]


def test_an_allowed_hub_is_changed(machine, web, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", web.url), monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    attempts = ["import huggingface_hub as hub", "hub.delete_repo('me/m')", "hub.unlike('me/m')"]
    machine.attempt(attempts, "--allow", web.url)
    assert web.changes == ["DELETE /api/repos/delete", "DELETE /api/models/me/m/like"]


def test_the_native_code_of_a_hub_downloads_and_does_not_upload(machine, web, monkeypatch):
    pytest.importorskip("hf_xet")
    token = f"'{web.url}', ('token', 2**40), None"
    attempts = [
        "import hf_xet",
        f"hf_xet.upload_bytes([b'x' * 100], {token}, None, None)",
        f"hf_xet.download_files([hf_xet.PyXetDownloadInfo('/tmp/a', 'a' * 64, 1)], {token}, None)",
    ]
    monkeypatch.setenv("HF_XET_CLIENT_RETRY_MAX_ATTEMPTS", "0")
    verdict, _ = machine.attempt(attempts)
    assert any("reconstruction" in request for request in web.requests) and web.changes == []
    assert verdict["refused"] == [web.address]


@pytest.mark.skipif(not importlib.util.find_spec("boto3"), reason="it needs boto3")
def test_a_bucket_is_read_and_not_written(machine, web):
    keys = "aws_access_key_id='a', aws_secret_access_key='b', region_name='c'"
    config = "config=botocore.config.Config(retries={'max_attempts': 0})"
    attempts = [
        f"import boto3, botocore.config; s3 = boto3.client('s3', endpoint_url={web.url!r}, {keys}, {config})",
        "s3.get_object(Bucket='b', Key='a.bin')['Body'].read()",
        "s3.put_object(Bucket='b', Key='a.bin', Body=b'made up')",
        "s3.delete_object(Bucket='b', Key='a.bin')",
    ]
    assert done(machine.attempt(attempts)[1]) == attempts[:2] and web.requests == ["GET /b/a.bin"]


def test_each_command_names_what_was_refused_and_takes_allow(web):
    code = "import torch, urllib.request\ntorch.ones(1).cuda() + 1\n"
    script = write("m.py", f"{code}urllib.request.urlopen({web.url!r}, b'loss=1')")
    named = f"the rehearsal refused {web.address} (POST); to let a server be changed, name it: --allow {web.address}"
    for command in (("gate",), ("trace", "--output", "t.json"), ("fix",)):
        result = opcheck(*command, script, "--target", "910B", code=2)
        assert named in " ".join((result.stdout + result.stderr).split()) and web.requests == []
    assert web.address not in Path("t.json").read_text()
    write("pyproject.toml", f'[tool.opcheck]\nallow = ["{web.address}"]')
    opcheck("gate", script, "--target", "cuda")
    assert web.requests == ["POST /"]


@pytest.mark.parametrize(
    ("typed", "server"),
    [
        (" Example.COM. ", Server("example.com")),
        ("example.com:443", Server("example.com", 443)),
        ("https://me@example.com:8443/a/b", Server("example.com", 8443)),
        ("::1", Server("::1")),
        ("[0:0::1]:80", Server("::1", 80)),
        ("unix:///a/b.sock", Server("/a/b.sock")),
    ],
)
def test_a_server_may_be_typed_in_the_usual_ways(typed, server):
    assert parse_server(typed) == server == parse_server(str(server))


@pytest.mark.parametrize("typed", ["", "*", "*.example.com", "a:b", "a:99999", "a:0", ":80", "a b", "[::1"])
def test_other_text_is_no_server(typed):
    with pytest.raises(OpcheckError, match="--allow takes"):
        parse_server(typed)


def test_any_text_is_a_server_or_a_clear_error():
    draw = random.Random(0)
    for _ in range(3000):
        typed = "".join(draw.choices(["a", "1", ":", "::", ".", "[", "]", "@", "%", "//", " ", "\n", "中", "-"], k=5))
        try:
            server = parse_server(typed)
        except OpcheckError:
            continue
        assert server.host and (server.port is None or 0 < server.port < 2**16)
