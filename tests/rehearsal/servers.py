"""Servers on the loopback that stand for those of a user. Each notes all that reaches it."""

import contextlib
import hashlib
import http.server
import re
import select
import socket
import ssl
import subprocess
import threading
import urllib.parse
import zlib

WEIGHTS = bytes(range(256)) * 1024
TEXT = b"a line of a text file\n" * 400
COMMIT = "a" * 40


class _Handler(http.server.BaseHTTPRequestHandler):
    """It is a file server, a model hub and a proxy."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length") or 0))
        path = urllib.parse.urlsplit(self.path).path
        self.server.requests.append(f"{self.command} {path}")
        body = WEIGHTS if path.endswith((".bin", ".pth")) else TEXT if path.endswith(".txt") else b"{}"
        body = b"[]" if "paths-info" in path else body + path.encode() * path.startswith("/own")
        headers = {"ETag": f'"{hashlib.sha1(body).hexdigest()}"', "X-Repo-Commit": COMMIT}
        status = 404 if "absent" in path else 200
        if path.startswith("/redirect"):
            status, headers = 307, {"Location": self.server.redirect_to}
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            headers["Content-Range"] = f"bytes {span[1]}-{min(int(span[2]), len(body) - 1)}/{len(body)}"
            status, body = 206, body[int(span[1]) : int(span[2]) + 1]
        if "gzip" in path:
            packer = zlib.compressobj(wbits=31)
            body, headers["Content-Encoding"] = packer.compress(body) + packer.flush(), "gzip"
        if "chunked" in path:
            body, headers["Transfer-Encoding"] = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body), "chunked"
        else:
            headers["Content-Length"] = len(body)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if "broken" in path and self.command == "GET":
            body, self.close_connection = body[: len(body) // 2], True
        self.wfile.write(body if self.command != "HEAD" else b"")

    do_GET = do_HEAD = do_OPTIONS = do_POST = do_PUT = do_PATCH = do_DELETE = do_MKCOL = answer

    def do_CONNECT(self):
        """Whatever host is named, the tunnel leads to that port of the loopback."""
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as server:
            self.send_response(200), self.end_headers()
            peers = {self.connection: server, server: self.connection}
            while data := (ready := select.select(list(peers), [], [])[0][0]).recv(2**16):
                peers[ready].sendall(data)
        self.close_connection = True

    def log_message(self, *_):
        pass


class WebServer(http.server.ThreadingHTTPServer):
    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.redirect_to = [], ""
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        pass

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()

    @property
    def changes(self):
        return [request for request in self.requests if not request.startswith(("GET", "HEAD", "OPTIONS"))]


def certificate_for(host, path):
    """A file with a key and a certificate that signs itself."""
    options = ["-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={host}", "-keyout", "-"]
    names = ["-addext", f"subjectAltName=DNS:{host},IP:127.0.0.1"]
    path.write_bytes(subprocess.run(["openssl", "req", *options, *names], capture_output=True, check=True).stdout)
    return path


def listening(family, kind, address):
    """A socket that nobody serves, so that whatever reaches it waits there."""
    server = socket.socket(family, kind)
    server.bind(address)
    if kind == socket.SOCK_STREAM:
        server.listen(64)
    server.setblocking(False)
    return server


def was_reached(server):
    with contextlib.suppress(BlockingIOError):
        server.accept()[0].close() if server.type == socket.SOCK_STREAM else server.recv(1)
        return True
    return False
