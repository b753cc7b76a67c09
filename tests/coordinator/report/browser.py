"""Headless Chromium, driven over its DevTools pipe."""

import base64
import json
import os
import shutil
import subprocess
import unicodedata
from contextlib import contextmanager
from itertools import count

from tests.support.findings import plain_headline

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
]
# The parts of a page that are wider than the window. Only a plan may scroll.
CLIPPED = """[...document.querySelectorAll("html, section")]
  .filter(part => part.scrollWidth > part.clientWidth + 1)
  .map(part => part.id || part.className || part.tagName)"""
QUIET = {"console": [], "requests": []}
VERDICT = "document.querySelector('#verdict h2').textContent"
# The texts of charts that are small, lie off the page, or cover another.
ILLEGIBLE = """(() => {
  const boxes = [...document.querySelectorAll(".chart text")]
    .map(text => [text.textContent, text.getBoundingClientRect()]).filter(([, box]) => box.width);
  const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right
    && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  return boxes.filter(([, box]) => box.height < 11 || box.left < 0 || box.right > innerWidth
    || boxes.some(([, other]) => meet(box, other))).map(([words]) => words);
})()"""
_COMPLAINTS = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
_SETTLED = "new Promise(done => requestAnimationFrame(() => setTimeout(done, 100)))"


class Browser:
    def __init__(self, process):
        self._process, self._ids = process, count(1)
        self._unread, self._events, self._session = b"", [], {}

    def call(self, method, **params):
        message = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._read()).get("id") != message["id"]:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, page):
        """Show a file or a URL in a new tab. Returns what `heard` does."""
        self._url = page if isinstance(page, str) else page.as_uri()
        self._session = {}
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self._events.clear()
        self.call("Page.navigate", url=self._url)
        while not self._seen("Page.loadEventFired"):
            self._read()
        return self.heard()

    def heard(self):
        """What the page has said on the console, and what it has asked for."""
        self.evaluate(_SETTLED)
        asked = [each["request"]["url"] for each in self._seen("Network.requestWillBeSent")]
        assert self._url in asked
        return {
            "console": [json.dumps(each) for each in self._seen(*_COMPLAINTS)],
            "requests": [url for url in asked if url not in (self._url, "data:,")],
        }

    def resize(self, width):
        screen = {"height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", width=width, **screen)

    def printed(self):
        """The words of the page as an A4 PDF."""
        pdf = self.call("Page.printToPDF", paperWidth=8.27, paperHeight=11.7)["data"]
        command = ["pdftotext", "-raw", "-", "-"]
        ended = subprocess.run(
            command, input=base64.b64decode(pdf), capture_output=True, check=True
        )
        return unicodedata.normalize("NFKC", ended.stdout.decode()).split()  # Without ligatures.

    def evaluate(self, expression):
        options = {"awaitPromise": True, "returnByValue": True}
        return self.call("Runtime.evaluate", expression=expression, **options)["result"].get(
            "value"
        )

    def _seen(self, *methods):
        ours = (x for x in self._events if x.get("sessionId") == self._session["sessionId"])
        return [event["params"] for event in ours if event.get("method") in methods]

    def _read(self):
        while b"\0" not in self._unread:
            piece = self._process.stdout.read1(2**20)
            assert piece, "Chromium has ended."
            self._unread += piece
        message, _, self._unread = self._unread.partition(b"\0")
        self._events.append(json.loads(message))
        return self._events[-1]


@contextmanager
def chromium(profile):
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH."
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    # Chromium reads commands from descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program]
    command += [*FLAGS, *as_root, f"--user-data-dir={profile}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


def verdict_of(browser, path):
    assert browser.open(path) == QUIET
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return plain_headline(browser.evaluate(VERDICT))
