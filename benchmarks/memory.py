"""Resident memory through a long run, and that of one worker with many sessions."""

from statistics import linear_regression, median

from benchmarks.report import MB, print_table
from benchmarks.watching import MemoryWatch

MANY_SESSIONS = 256
PARTS = 5


def measure(lab):
    options = lab.options
    lab.prepared.window(1, 1, (), lab.server_process)  # Compiling takes memory of its own.
    _run(lab, round(60 * options.minutes), f"pressure.concurrency={options.sessions}")
    _run(lab, options.seconds, f"pressure.concurrency={MANY_SESSIONS}", "fleet.local_workers=1")


def _run(lab, seconds, *settings):
    memory, warmup_s = MemoryWatch(), lab.options.warmup
    run = lab.prepared.window(warmup_s, seconds, settings, lab.server_process, memory=memory)
    print(
        f"{', '.join(settings)}, for {seconds} s: "
        f"{run.figures['statements/s']:,.0f} statements a second. Resident MB:"
    )
    lines = []
    for role, samples in memory.samples.items():
        inside = [(at_s - run.starts_s, size / MB) for at_s, size in samples]
        inside = [(at_s, size) for at_s, size in inside if 0 <= at_s < seconds]
        parts = [
            [size for at_s, size in inside if int(at_s * PARTS / seconds) == part]
            for part in range(PARTS)
        ]
        medians = (f"{median(part):.1f}" if part else "" for part in parts)
        lines.append((role, *medians, _growth(inside[len(inside) // 2 :]), memory.peaks[role] / MB))
    ends = (f"to {seconds * (part + 1) / PARTS:g} s" for part in range(PARTS))
    print_table(("process", *ends, "MB a minute, second half", "peak, whole stage"), lines)


def _growth(samples):
    if len(samples) < 2:
        return "too few samples"
    return f"{60 * linear_regression(*zip(*samples, strict=True)).slope:.2f}"
