"""Marks that run a test on PostgreSQL too, through the fixtures that it already has."""

import pytest

POSTGRESQL = pytest.param("postgresql", marks=pytest.mark.full)
EVERY_SERVER = ["mariadb", pytest.param("mysql", marks=pytest.mark.full), POSTGRESQL]

on_every_server = pytest.mark.parametrize("sql_server", EVERY_SERVER, indirect=True)
on_postgresql = pytest.mark.parametrize("sql_server", [POSTGRESQL], indirect=True)


def on_each_family(fixture):
    return pytest.mark.parametrize(fixture, ["mariadb", POSTGRESQL], indirect=True)
