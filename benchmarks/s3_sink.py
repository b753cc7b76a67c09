"""Enough of S3, on loopback, to take multipart uploads. It keeps sizes, and only tiny bodies."""

import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

KEPT_BYTES = 1024  # init reads a probe back.
_CHUNK_BYTES = 2**20


class S3Sink(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.env = {
            "AWS_ACCESS_KEY_ID": "discarding",
            "AWS_SECRET_ACCESS_KEY": "nothing-checks-this",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.sizes, self.bodies = {}, {}  # Of completed objects, by key.
        self.uploads = {}  # The size and kept body of each part, by upload and part number.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """An interrupted stage drops its connections. Lost bytes would show in `sizes`."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_PUT(self):
        _, asked = self._target()
        size = left = int(self.headers["Content-Length"])
        chunk = b""
        while left and (chunk := self.rfile.read(min(left, _CHUNK_BYTES))):
            left -= len(chunk)
        kept = chunk if size <= KEPT_BYTES else b""
        self.server.uploads[asked["uploadId"]][int(asked["partNumber"])] = size - left, kept
        self._reply(b"", ETag='"discarded"')

    def do_POST(self):
        sink, (key, asked) = self.server, self._target()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        answer = ""
        if "uploads" in asked:
            sink.uploads[upload := uuid.uuid4().hex] = {}
            answer = f"<UploadId>{upload}</UploadId>"
        elif "delete" in asked:
            for each in re.findall("<Key>(.*?)</Key>", body):
                sink.sizes.pop(each, None)
        else:
            parts = sink.uploads.pop(asked["uploadId"]).values()
            sink.sizes[key] = sum(size for size, _ in parts)
            sink.bodies[key] = b"".join(kept for _, kept in parts)
            answer = '<ETag>"discarded"</ETag>'
        self._reply(f"<Result>{answer}</Result>".encode())

    def do_GET(self):
        sink, (key, asked) = self.server, self._target()
        if key:
            self._reply(sink.bodies[key])
            return
        listed = "".join(
            f"<Contents><Key>{escape(each)}</Key><Size>{size}</Size></Contents>"
            for each, size in sorted(sink.sizes.items())
            if "uploads" not in asked and each.startswith(asked.get("prefix", ""))
        )
        self._reply(f"<Result>{listed}</Result>".encode())

    def do_DELETE(self):
        self.server.uploads.pop(self._target()[1].get("uploadId"), None)
        self._reply(b"")

    def log_message(self, *_):
        pass

    def _target(self):
        url = urlsplit(self.path)
        key = unquote(url.path).lstrip("/").partition("/")[2]
        return key, dict(parse_qsl(url.query, keep_blank_values=True))

    def _reply(self, body, **headers):
        self.send_response(200)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
