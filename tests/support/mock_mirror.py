"""A mirror on the loopback interface that misbehaves on request."""

import hashlib
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        self.server.requests.append((name, start))
        faults = self.server.faults[name]
        fault = faults.pop(0) if faults else {}
        data = self.server.files.get(name)
        if data is None or "status" in fault:
            return self.answer(fault.get("status", 404), fault.get("headers", {}))
        if fault.get("ignore_range"):
            start = 0
        if start >= len(data):
            return self.answer(416, {})
        headers = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if start else {}
        if not fault.get("no_length"):
            headers["Content-Length"] = len(data) - start
        return self.answer(206 if start else 200, headers, data[start : fault.get("cut_at")])

    def answer(self, status, headers, body=b""):
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class MockMirror(ThreadingHTTPServer):
    """`faults[name]` lists what goes wrong in that file's next answers; `requests` logs each name and first byte."""

    def __init__(self, toml):
        super().__init__(("127.0.0.1", 0), Handler)
        self.toml = toml
        self.url = f"http://127.0.0.1:{self.server_port}/corpora"
        self.files, self.requests, self.faults = {}, [], defaultdict(list)
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def publish(self, files, *, sizes=True):
        """Serve these files, and describe them in the mirror file."""
        self.files.update(files)
        lines = [f'url = "{self.url}"']
        for name, data in self.files.items():
            lines += [f'[files."{name}"]', f'checksum = "md5:{hashlib.md5(data).hexdigest()}"']
            lines += [f"size_bytes = {len(data)}"] * sizes
        self.toml.write_text("\n".join(lines))

    def starts(self, name):
        return [start for asked, start in self.requests if asked == name]
