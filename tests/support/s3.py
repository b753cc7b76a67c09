"""Real S3 servers for tests, on loopback, and a proxy that makes one unreliable."""

import http.client
import os
import shutil
import socket
import subprocess
import sys
import threading
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError, EndpointConnectionError

from shared.object_store import StoreSpec
from tests.support.servers import TOOLS, free_port, wait_until

ACCESS_KEY = "tipoc-test-access"
SECRET_KEY = "s3/cr+et=K3y/for+tests=="
REGION = "us-east-1"


def is_serving(client):
    """MinIO opens its port a while before it takes requests."""
    try:
        client.list_buckets()
    except (ClientError, EndpointConnectionError):
        return False
    return True


class S3Server:
    """moto, which takes any keys, or MinIO, which checks them."""

    def __init__(self, folder, kind="moto", host="127.0.0.1"):
        self.folder, self.kind, self.host, self.port = Path(folder), kind, host, free_port()
        self.endpoint = f"http://{host}:{self.port}"
        self.env = {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.kind == "moto":
            command = [sys.executable, "-m", "moto.server", "-H", self.host, "-p", str(self.port)]
            settings = {"TMPDIR": str(self.folder)}
        else:
            command = [TOOLS / "minio", "server", self.folder / "data", "--quiet"]
            command += ["--address", f"{self.host}:{self.port}"]
            command += ["--certs-dir", self.folder / "certs"]
            settings = {
                "HOME": str(self.folder),
                "MINIO_BROWSER": "off",
                "MINIO_ROOT_PASSWORD": SECRET_KEY,
                "MINIO_ROOT_USER": ACCESS_KEY,
                "MINIO_UPDATE": "off",
            }
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | self.env | settings
            )
        wait_until(self._answers, 120, f"{self.kind} to start")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "server.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0 and is_serving(self.client())

    def client(self):
        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name=REGION,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            config=Config(s3={"addressing_style": "path"}, retries={"total_max_attempts": 8}),
        )

    def new_bucket(self):
        name = f"b{uuid.uuid4().hex[:12]}"
        self.client().create_bucket(Bucket=name)
        return name

    def spec(self, uri):
        return StoreSpec(uri, self.endpoint, REGION, ACCESS_KEY, SECRET_KEY)

    def keys(self, bucket):
        pages = self.client().get_paginator("list_objects_v2").paginate(Bucket=bucket)
        return [found["Key"] for page in pages for found in page.get("Contents", ())]

    def open_uploads(self, bucket):
        listed = self.client().list_multipart_uploads(Bucket=bucket)
        return [upload["Key"] for upload in listed.get("Uploads", ())]


class FlakyProxy(ThreadingHTTPServer):
    """Stands before an S3 server. `fault(method, path, headers)` picks each request's fate.

    The fates: None, "503", "400", "drop" (before the store sees the request), "lose reply" (after
    the store has acted), and "cut body" (half way through the reply).
    """

    def __init__(self, server, fault):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.store_port, self.fault, self.played = server.port, fault, Counter()
        self.endpoint = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fate = self.server.fault(self.command, self.path, self.headers)
        self.server.played[fate] += 1
        if fate in ("503", "400"):
            code = "SlowDown" if fate == "503" else "InvalidRequest"
            text = f"<Error><Code>{code}</Code><Message>No</Message></Error>".encode()
            self.answer(int(fate), [("Content-Length", len(text))], text)
            return
        self.close_connection = fate is not None
        if fate == "drop":
            return
        store = http.client.HTTPConnection("127.0.0.1", self.server.store_port)
        store.request(self.command, self.path, body, dict(self.headers))
        reply = store.getresponse()
        content = reply.read()
        store.close()
        if fate == "lose reply":
            return
        length = reply.getheader("Content-Length") or len(content)
        framing = ("connection", "content-length", "transfer-encoding")
        headers = [pair for pair in reply.getheaders() if pair[0].lower() not in framing]
        sent = content[: len(content) // 2] if fate == "cut body" else content
        self.answer(reply.status, [*headers, ("Content-Length", length)], sent)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def moto_s3(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("moto")) as server:
        yield server


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("minio"), "minio") as server:
        yield server


@pytest.fixture(scope="session", params=["moto_s3", pytest.param("minio", marks=pytest.mark.full)])
def s3_server(request):
    """Each real store in turn."""
    return request.getfixturevalue(request.param)
