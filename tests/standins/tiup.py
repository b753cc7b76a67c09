"""`tiup br`: really saves a stand-in cluster's database to S3, and restores it."""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import orjson

LATEST = "v8.5.6"


class BrError(Exception):
    pass


def install(folder):
    """As with TiUP, the command is the parent of the process that does the work."""
    root = Path(__file__).parents[2]
    script = folder / "tiup"
    script.write_text(
        f'#!/bin/sh\necho "$@" >> "{folder}/calls"\n'
        f'PYTHONPATH="{root}" "{sys.executable}" -m tests.standins.tiup "$@"\nexit $?\n'
    )
    script.chmod(0o755)


def _parser(action):
    parser = argparse.ArgumentParser(f"br {action} full", allow_abbrev=False, add_help=False)
    parser.add_argument("--filter", action="append", required=True)
    for flag in ("--pd", "--storage", "--log-file", "--ratelimit", "--s3.provider"):
        parser.add_argument(flag)
    switch = {"nargs": "?", "const": "true", "default": "true", "choices": ["true", "false"]}
    for flag in ("--use-checkpoint", "--checksum", "--send-credentials-to-tikv"):
        parser.add_argument(flag, **switch)
    parser.add_argument("--ignore-stats" if action == "backup" else "--load-stats", **switch)
    if action == "backup":
        parser.add_argument("--compression")
    parser.add_argument("--help", action="store_true")
    return parser


def _pd(options, document=None):
    address = options.pd.split(",")[0]
    if not address.startswith("127.0.0.1:"):
        raise BrError("a stand-in reaches only 127.0.0.1")
    url = f"http://{address}/standin/{options.db}"
    body = None if document is None else orjson.dumps(document)
    with build_opener(ProxyHandler({})).open(url, body) as reply:
        return orjson.loads(reply.read())


def _mariadb(program, cluster, *arguments, given=None):
    login = ["--no-defaults", "-uroot", "-h127.0.0.1", f"-P{cluster['port']}"]
    command = [program, *login, *arguments]
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout


def _backup(options, cluster, storage, client):
    if storage.list(client, f"{storage.path}/backup"):
        raise BrError("backup meta or lock file exists, there may be some backup files in the path")

    def put(name, body):
        client.put_object(Bucket=storage.bucket, Key=f"{storage.path}/{name}", Body=body)

    put("backup.lock", b"DO NOT DELETE")
    _play_fault(cluster)
    statistics = {x: found for x, found in cluster["statistics"].items() if x in options.tables}
    others = (f"--ignore-table={options.db}.{x}" for x in cluster["statistics"].keys() - statistics)
    dump = ["--single-transaction", "--skip-add-drop-table", *others, "--databases", options.db]
    put("1/tables.sst", _mariadb("mariadb-dump", cluster, *dump))
    kept = statistics if options.ignore_stats == "false" else dict.fromkeys(statistics)
    put("backupmeta", orjson.dumps({"db": options.db, "tables": kept}))


def _restore(options, cluster, storage, client):
    def get(name):
        return client.get_object(Bucket=storage.bucket, Key=f"{storage.path}/{name}")["Body"].read()

    meta = orjson.loads(get("backupmeta"))
    if meta["db"] != options.db:
        raise BrError(f"[BR:Restore:ErrUndefinedRestoreDbOrTable] database: {options.db}")
    if cluster["registered"]:
        raise BrError("task with ID 1 already exists and is running: invalid argument")
    if present := meta["tables"].keys() & cluster["statistics"].keys():
        raise BrError(f"[BR:Restore:ErrTablesAlreadyExisted] {sorted(present)}")
    if cluster["fault"] == "killed":
        _pd(options, {"registered": True})
        os._exit(137)
    _play_fault(cluster)
    _mariadb("mariadb", cluster, given=get("1/tables.sst"))
    if options.load_stats == "true":
        _pd(options, {"statistics": meta["tables"]})


def _play_fault(cluster):
    print('[INFO] [progress] [step="Database"] [progress=17.12%]', flush=True)
    if cluster["fault"] == "hang":
        time.sleep(600)
    if cluster["fault"] == "fail":
        raise BrError(f"SignatureDoesNotMatch for {os.environ.get('AWS_SECRET_ACCESS_KEY')}")
    if cluster["fault"] == "silent":
        sys.exit(0)


def _run(action, release, options):
    from tests.standins.s3_uri import S3Uri  # boto3 is slow to import.

    cluster = _pd(options)
    if not 0 <= int(release[1]) - int(cluster["release"][1]) <= 1:
        raise BrError("[BR:Common:ErrVersionMismatch] version mismatch")
    storage = S3Uri(options.storage)
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    client = storage.client([os.environ.get(name) for name in names])
    (_backup if action == "backup" else _restore)(options, cluster, storage, client)


def main(component, *arguments):
    if not (named := re.fullmatch(r"br(?::(v\d\.\d+\.\d+))?", component)):
        sys.exit(f"Error: unknown component or version: {component}")
    release = named[1] or LATEST
    print(f"Starting component br: {' '.join(arguments)}", file=sys.stderr)
    if arguments in [("--version",), ("-V",)]:
        print(f"Release Version: {release}\nRace Enabled: false")
        return
    aborts = arguments[:2] == ("abort", "restore")
    action, scope, *flags = arguments[aborts:]
    if action not in ("backup", "restore") or scope != "full":
        sys.exit(f'Error: unknown command "{action} {scope}"')
    options, unknown = _parser(action).parse_known_args(flags)
    if unknown:
        sys.exit(f"Error: unknown flag: {unknown[0]}")
    if options.help:
        return
    names = [re.fullmatch(r'"((?:[^"]|"")+)"\.(\w+)', each) for each in options.filter]
    [options.db] = {name[1].replace('""', '"') for name in names}
    options.tables = {name[2] for name in names}
    if aborts:
        _pd(options, {"registered": False})
        return
    title = f"Full {action.title()}"
    try:
        _run(action, release, options)
    except Exception as error:
        print(f'[INFO] ["{title} failed summary"] [ranges-failed=1]', flush=True)
        sys.exit(f"Error: {error}")
    print(f'[INFO] ["{title} success summary"] [ranges-failed=0] [BackupTS={time.time_ns()}]')


if __name__ == "__main__":
    main(*sys.argv[1:])
