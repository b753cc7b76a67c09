"""Keeps tests of real runs apart from the warnings that any such run may get."""

# Tests share their machine, measure for seconds, and use servers that need not flush.
INCIDENTAL = frozenset({"busy_machine", "not_steady", "not_durable"})


def codes(receipt, *severities):
    """Of failures and warnings, unless others are asked for. It leaves out the incidental ones."""
    wanted = severities or ("failure", "warning")
    found = (each["code"] for each in receipt["findings"] if each["severity"] in wanted)
    return [code for code in found if code not in INCIDENTAL]


def plain_headline(title):
    return title.replace(", on a busy machine", "")


def calm(window):
    """Takes out of a real window's document what the load on this machine may have put there."""
    window["driver"] |= {"saturated": False, "reasons": []}
    for host in (window["server_activity"] or {}).get("hosts", ()):
        host["other_programs_share"] = 0.0
    window["steady"] = {"drift": 0.0, "is_steady": True, "reason": None}
    for variables in (window["server"]["variables"], window["conditions"]["variables"]):
        variables |= {"innodb_flush_log_at_trx_commit": "1", "sync_binlog": "1"}
    window |= {"warnings": [], "findings": []}
