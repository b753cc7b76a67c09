"""The request to stop, by signal or by the end of the parent process."""

import os
import signal
import threading
import time


class StopRequest:
    """Like an Event, but safe to set from a signal handler, since it takes no lock."""

    def __init__(self) -> None:
        self._set = False

    def set(self) -> None:
        self._set = True

    def is_set(self) -> bool:
        return self._set

    def wait(self, seconds: float) -> bool:
        if not self._set:
            time.sleep(seconds)
        return self._set

    def on_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.set())

    def on_end_of_input(self, exit_after_s: float) -> None:
        """With the parent gone nobody is left to kill a stuck process, so it ends itself."""

        def watch() -> None:
            while os.read(0, 1024):
                pass
            self.set()
            time.sleep(exit_after_s)
            os._exit(1)

        threading.Thread(target=watch, daemon=True).start()
