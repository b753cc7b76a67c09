import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.base.errors import Refusal
from shared.protocol import wire
from shared.protocol.caller import tcp_address
from shared.protocol.messages import Finished, Request, Sync
from shared.protocol.window import OrderStream
from shared.workload.orders import Order


def test_a_message_comes_back_as_it_went():
    sync = Sync("key", [Finished(3, 1, {"rows": 2})], {7: 1024})
    assert wire.decode(wire.encode(5, sync), Request) == (5, sync)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats()
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(JSON, st.sampled_from(["finished", "progress", "window"]), JSON)
def test_a_misshapen_message_is_junk_and_never_a_crash(serial, field, value):
    frame = wire.to_text([wire.VERSION, "Sync", serial, {"key": "k", field: value}]).encode()
    try:
        _, message = wire.decode(frame, Request)
    except wire.Junk:
        return
    assert isinstance(message, Sync)


@pytest.mark.parametrize("frame", [b"", b"\x80\x04pickle", b"{}", b'[1,"Welcome",1,{}]', b"[1]"])
def test_junk_is_junk(frame):
    with pytest.raises(wire.Junk):
        wire.decode(frame, Request)


@pytest.mark.parametrize("result", [b"[" * 10**5 + b"]" * 10**5, b'"\xff"'], ids=["deep", "bytes"])
def test_a_field_that_cannot_be_read_is_junk(result):
    frame = b'[1,"Sync",1,{"key":"k","finished":[{"epoch":1,"used":1,"result":%s}]}]'
    assert wire.decode(frame % b"[[]]", Request)[1].finished[0].result == [[]]
    with pytest.raises(wire.Junk):
        wire.decode(frame % result, Request)


NUMBER = st.integers(0, 2**63)


@given(
    st.builds(Order, NUMBER, NUMBER, st.sampled_from(["TMB", "TSL"]), NUMBER, NUMBER, st.booleans())
)
def test_an_order_comes_back_as_it_went_and_its_security_leads(order):
    assert Order.from_line(order.line()) == order
    assert order.line().startswith(f"{order.security} ")


def test_another_version_is_told_apart():
    with pytest.raises(wire.WrongVersion, match="version 2, not 1"):
        wire.decode(b'[2,"Hello",1,{}]', Request)


@pytest.mark.parametrize("seed", range(20))
def test_orders_arrive_once_and_in_order_though_batches_are_lost_and_doubled(seed):
    chance, ends = random.Random(seed), (OrderStream(), OrderStream())
    sent, received, in_flight = ([], []), ([], []), []
    for step in range(400):
        side = chance.randrange(2)
        if step < 300:
            sent[side].append(step)
            ends[side].unacknowledged.append(step)
        in_flight += [(1 - side, ends[side].batch())] * chance.choice([0, 1, 1, 2])
        chance.shuffle(in_flight)
        while len(in_flight) > (3 if step < 300 else 0):
            side, batch = in_flight.pop()
            received[side].extend(ends[side].take(batch))
    assert received == sent[::-1]
    assert not any(end.unacknowledged for end in ends)


@pytest.mark.parametrize("typed", ["tcp://db1:7100", " db1:7100 ", "TCP://db1:7100/"])
def test_an_address_may_be_typed_loosely(typed):
    assert tcp_address(typed, "--coordinator") == "tcp://db1:7100"


@pytest.mark.parametrize("typed", ["db1", "http://db1:80", "tcp://db1:99999", "tcp://:1", ""])
def test_a_bad_address_is_refused(typed):
    with pytest.raises(Refusal, match="tcp://HOST:PORT"):
        tcp_address(typed, "--coordinator")
