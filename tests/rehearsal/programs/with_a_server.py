"""`python with_a_server.py COMMAND...` runs a command beside a mock server, and prints the requests that it got.

It runs in a network namespace of its own, so nothing can reach any other address. It stops at the first upload.
"""

import fcntl
import http.server
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading

PORT = 8080
requests = []


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        asks_who_it_is = "whoami" in self.path
        if not asks_who_it_is:
            requests.append(f"{self.command} {self.path}")
            if self.command not in ("GET", "HEAD") or "STOP_AT_ANY_REQUEST" in os.environ:
                os.killpg(job.pid, signal.SIGTERM)
        body = b'{"name": "me", "orgs": [], "auth": {"accessToken": {"role": "write"}}}' if asks_who_it_is else b"{}"
        self.send_response(200 if asks_who_it_is or "/resolve/" in self.path else 404)
        for name, value in {"Content-Length": len(body), "ETag": '"tag"', "X-Repo-Commit": "0" * 40}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command != "HEAD" else b"")

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    set_flags, up = 0x8914, 0x1
    fcntl.ioctl(socket.socket(), set_flags, struct.pack("16sH22x", b"lo", up))
    server = http.server.ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    job = subprocess.Popen(sys.argv[1:], stdout=sys.stderr, start_new_session=True)
    print(json.dumps({"exit code": job.wait(), "requests": requests}))
