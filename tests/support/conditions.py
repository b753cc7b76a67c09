"""Made-up windows with recorded conditions."""

from attrs import evolve

from coordinator.analysis.comparison.conditions import conditions_of
from coordinator.evidence.codec import decode, document_of
from coordinator.evidence.load import Load
from coordinator.evidence.run import RunManifest
from coordinator.scenario.entries import read_options
from coordinator.scenario.reader import read_scenario
from tests.support.receipts import window

EVENT = 'pressure.events=[{at = "1s", command = ["true", "--token", "s3cr3t-word"]}]'
USUAL = {
    "innodb_buffer_pool_size": str(2**27),
    "innodb_flush_log_at_trx_commit": "1",
    "log_bin": "ON",
    "sync_binlog": "1",
    "tmp_table_size": "1",
}


def scenario_of(*options):
    usual = read_options(["size=10M", "target.url=mysql://u@db.invalid/tipoc"])
    return read_scenario(None, usual, read_options(options)).scenario


def window_under(scenario, side=None, **variables):
    recorded = conditions_of(scenario, side, None, USUAL | variables)
    return window(conditions=evolve(recorded, tables={"trade": "0" * 64}))


def having(*options, **variables):
    return window_under(scenario_of(*options), **variables)


def record_conditions(evidence, folders, **variables):
    """Gives synthetic fixed runs the record that a real one has."""
    load = decode(evidence.read("prepare.json"), Load)
    for run in (f"runs/{folder.name}" for folder in folders):
        scenario = decode(evidence.read(f"{run}/manifest.json"), RunManifest).scenario
        recorded = conditions_of(scenario, None, load, USUAL | variables)
        with evidence.editing(f"{run}/receipt.json") as receipt:
            receipt["conditions"] = document_of(recorded)
    evidence.reseal()
