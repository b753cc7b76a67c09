import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from coordinator.engines.tidb.store_uri import keyless_uri, place_in, safe_to_show
from coordinator.scenario.model import StoreSettings
from coordinator.targets import locations
from shared.object_store import StoreSpec
from shared.object_store.s3_client import client_for
from shared.protocol.wire import from_text, to_text
from tests.standins.s3_uri import S3Uri


@given(st.text("ab +%?#&=é", min_size=1))
def test_tidb_reads_back_the_prefix_that_was_meant(folder):
    spec = StoreSpec(f"s3://bucket/{folder}")
    uri = keyless_uri(spec, StoreSettings(endpoint="http://127.0.0.1:9000"), "*.csv")
    assert S3Uri(uri).path == f"{folder}/*.csv"
    assert place_in(S3Uri(uri).masked()) == spec.uri_of("*.csv")


def test_the_addressing_style_is_always_stated():
    spec = StoreSpec("s3://b/p", region="eu-west-1")
    assert keyless_uri(spec, StoreSettings()) == "s3://b/p?force-path-style=false&region=eu-west-1"
    settings = StoreSettings(endpoint="http://ours:1", server_endpoint="http://theirs:2")
    assert keyless_uri(spec, settings) == (
        "s3://b/p?endpoint=http%3A%2F%2Ftheirs%3A2&force-path-style=true&region=eu-west-1"
    )


def test_an_echo_that_is_cut_off_inside_a_key_shows_none_of_it():
    assert safe_to_show("denied: s3://b/p/*.csv?region=r&secret-access-key=ab%2F") == (
        "denied: s3://b/p/*.csv"
    )


def test_the_provider_and_the_chosen_style_reach_the_server():
    settings = StoreSettings(endpoint="http://s:1", addressing="virtual", provider="tencent")
    options = S3Uri(keyless_uri(StoreSpec("s3://b/p"), settings)).options
    assert (options["force-path-style"], options["provider"]) == ("false", "tencent")
    assert "force-path-style=true" in keyless_uri(
        StoreSpec("s3://b"), StoreSettings(addressing="path")
    )


@pytest.mark.parametrize(
    ("addressing", "start"),
    [(None, "http://s.localhost/bucket/k"), ("virtual", "http://bucket.s.localhost/k")],
)
def test_tipoc_and_its_workers_address_the_store_in_the_same_style(addressing, start):
    settings = StoreSettings(endpoint="http://s.localhost", region="r", addressing=addressing)
    spec = evolve(locations.store_at(settings, "s3://bucket"), access_key="a", secret_key="s")
    client = client_for(from_text(to_text(spec), StoreSpec), patient=False)
    # Signing sends nothing.
    url = client.generate_presigned_url("get_object", {"Bucket": "bucket", "Key": "k"})
    assert url.startswith(start)
