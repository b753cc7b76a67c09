import json
from urllib.parse import quote, quote_plus

import pytest

from shared.base.redaction import redact, remember


@pytest.fixture(autouse=True)
def forget_secrets(monkeypatch):
    monkeypatch.setattr("shared.base.redaction._spellings", ())


def test_a_secret_is_hidden_raw_or_encoded():
    secret = 'a/b+c= "d'
    remember(secret)
    encoded = quote(secret, safe="")
    forms = [secret, encoded, encoded.lower(), quote(encoded), quote_plus(secret)]
    for form in (*forms, json.dumps(secret)[1:-1]):
        assert redact(f"<{form}>") == "<***>"


def test_a_secret_that_is_a_common_word_is_hidden_only_as_a_credential():
    remember("pass")
    said = "pass: mysql://u:pass@h/t --password=pass -v"
    assert redact(said) == "pass: mysql://u:***@h/t --password=*** -v"


@pytest.mark.parametrize("secret", ["123456", "000000", "abc123"])
def test_a_secret_of_a_few_digits_spoils_no_key_count_or_hash(secret):
    remember(secret)
    receipt = '{"key":"trade/00000001-000000.csv","bytes":5123456,"sha256":"0fabc123e"}'
    assert redact(f"{receipt} mysql://u:{secret}@h/t") == f"{receipt} mysql://u:***@h/t"


def test_keys_in_an_echoed_uri_are_hidden_unasked():
    echoed = "'s3://b/p?access-key=AK&secret-access-key=x%2Fy&region=r'"
    assert redact(echoed) == "'s3://b/p?access-key=***&secret-access-key=***&region=r'"
