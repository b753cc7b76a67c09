import pytest

from shared.base.errors import Refusal

LOCAL = 'target.url = "mysql://me@localhost/tipoc"\n'


@pytest.mark.parametrize(
    ("more", "cure"),
    [
        ("", "in one target.url"),
        ('target.url = "mysql://me@db/tipoc"', "in one target.url"),
        (LOCAL + 'target.tls = "required"', "needs no TLS"),
        (LOCAL + 'fleet.listen = "tcp://0.0.0.0:7100"\nfleet.expect_workers = 2', "Other machines"),
    ],
)
def test_a_socket_is_for_one_local_server_and_local_workers(read, more, cure):
    with pytest.raises(Refusal, match=cure):
        read(f'size = "10M"\ntarget.socket = "/run/db.sock"\n{more}')
