"""PD behind certificates like those of TiDB's recipe, whose authority has no keyUsage."""

import ssl
import threading
from types import SimpleNamespace

import pytest

from coordinator.engines.tidb.pd import ask_pd
from tests.standins.pd import Pd
from tests.support.certificates import certify


@pytest.fixture
def secure_pd(tmp_path, monkeypatch):
    """Its port, with the default context as strict as from Python 3.13 on."""
    default = ssl.create_default_context

    def strict(**options):
        context = default(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    certify(tmp_path, "root")
    signed = ("-CA", "root.pem", "-CAkey", "root.key", "-addext", "subjectAltName=IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certify(tmp_path, "pd", *signed), tmp_path / "pd.key")
    with Pd(SimpleNamespace(play=SimpleNamespace(operators=list))) as pd:
        pd.socket = context.wrap_socket(pd.socket, server_side=True)
        threading.Thread(target=pd.serve_forever, args=(0.05,), daemon=True).start()
        yield pd.server_address[1]
        pd.shutdown()


def test_it_is_trusted_only_under_its_own_authority_and_name(secure_pd, tmp_path):
    url, flags = f"https://127.0.0.1:{secure_pd}", {"--ca": str(tmp_path / "root.pem")}
    assert ask_pd(url, "operators", flags) == []
    with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
        ask_pd(url, "operators", {"--ca": certify(tmp_path, "other")})
    with pytest.raises(OSError, match="Hostname mismatch"):
        ask_pd(f"https://localhost:{secure_pd}", "operators", flags)
