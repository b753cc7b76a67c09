"""An attempt on TiDB, with S3 and BR, through the command line."""

from coordinator.engines.tidb.release import release_in
from tests.coordinator.engines.tidb.bench import assert_no_secret
from tests.support.cli import Tipoc
from tests.support.s3 import REGION
from tests.support.servers import url_of, wait_until

SCENARIO = """
size = "10M"
target.url = "{url}"
object_store = {{ uri = "s3://{bucket}/pre fix", endpoint = "{store}", region = "{region}" }}
baseline = {{ pd = "{pd}", tiup_component = "br:{release}" }}
pressure = {{ concurrency = 2, warmup = 1, duration = 3 }}
fleet.local_workers = 1
"""


class OnTidb(Tipoc):
    def __init__(self, folder, cluster, store):
        self.endpoint, self.bucket = cluster.unused_database(), store.new_bucket()
        scenario = SCENARIO.format(
            url=url_of(self.endpoint),
            bucket=self.bucket,
            store=store.endpoint,
            region=REGION,
            pd=cluster.pd,
            release=release_in(cluster.version()),
        )
        super().__init__(folder, scenario, store.env | cluster.environment())

    def run(self, *arguments, **options):
        result = super().run(*arguments, **options)
        assert_no_secret(result.stdout + result.stderr)
        return result

    def assert_no_secret_in_files(self):
        for path in self.folder.rglob("*"):
            if path.is_file():
                assert_no_secret(path.read_text(errors="replace"))

    def killed_during_import(self, cluster):
        cluster.play.held_tables.add("trade")

        def held():
            assert prepare.poll() is None, prepare.stderr.read()
            return any(job.table == "trade" and job.rows for job in cluster.jobs.all)

        with self.start("prepare") as prepare:
            try:
                wait_until(held, 240, "the import of trade")
            finally:
                prepare.kill()
