"""The screen's colours. Each also has words or a mark, so nothing is lost without them."""

BACKGROUND = "#11151c"
BAND = "#263042"
FOCUS = "#2f5d94"
TEXT = "#d5dbe5"
QUIET = "#8591a3"
FAINT = "#46526a"
THROUGHPUT = "#5aa9f0"
LATENCY = "#b793f0"
GOOD = "#74cf8e"
WARN = "#f0c05a"
BAD = "#ff7272"
TONES = {"": TEXT, "quiet": QUIET, "good": GOOD, "warn": WARN, "bad": f"bold {BAD}"}
