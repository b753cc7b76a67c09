"""An s3:// URI as TiDB and BR read it."""

from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import boto3
from botocore.config import Config

SECRETS = ("access-key", "secret-access-key", "session-token")
VIRTUAL_HOST = "cloud.localhost"  # The store on loopback, as a cloud that refuses path style.


class S3Uri:
    def __init__(self, uri):
        self.parts = urlsplit(uri.replace("+", "%2B"))  # A plus stays a plus.
        if self.parts.scheme != "s3" or not self.parts.netloc:
            raise ValueError(f"please specify the bucket for s3 in {uri}")
        self.bucket, self.path = self.parts.netloc, unquote(self.parts.path).strip("/")
        self.options = dict(parse_qsl(self.parts.query))
        if not urlsplit(self.options.get("endpoint", "http://")).scheme.startswith("http"):
            raise ValueError("scheme not found in endpoint")

    def masked(self):
        shown = {name: "xxxxxx" if name in SECRETS else x for name, x in self.options.items()}
        return self.parts._replace(query=urlencode(sorted(shown.items()))).geturl()

    def client(self, own_keys, roles=None):
        """`own_keys` are the machine's. `roles` gives the keys of each (ARN, external id)."""
        keys = [self.options.get(name) for name in SECRETS]
        if arn := self.options.get("role-arn"):
            keys = (roles or {}).get((arn, self.options.get("external-id")))
            if not keys:
                raise OSError("AccessDenied: not authorized to perform sts:AssumeRole")
        access, secret, token = keys if keys[0] else own_keys
        if not (access and secret):
            raise OSError("NoCredentialProviders: no valid providers in chain")
        endpoint = self.options.get("endpoint", "")
        host, by_path = urlsplit(endpoint).hostname, self.options.get("force-path-style") == "true"
        if host == VIRTUAL_HOST:
            if by_path:
                raise OSError("PathStyleDomainForbidden: use the virtual-hosted style")
            endpoint = endpoint.replace(host, "127.0.0.1")
        elif host != "127.0.0.1":
            raise OSError("dial tcp: a stand-in reaches only 127.0.0.1")
        elif not by_path:
            raise OSError(f"dial tcp: lookup {self.bucket}.127.0.0.1: no such host")
        return boto3.client(
            "s3",
            endpoint_url=endpoint,
            region_name=self.options.get("region", "us-east-1"),
            aws_access_key_id=access,
            aws_secret_access_key=secret,
            aws_session_token=token,
            config=Config(
                retries={"total_max_attempts": 1},
                s3={"addressing_style": "path"},
                request_checksum_calculation="when_required",
            ),
        )

    def list(self, client, prefix):
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix)
        return {each["Key"]: each["Size"] for page in pages for each in page.get("Contents", ())}
