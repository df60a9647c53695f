"""How much memory a piece of work needs."""

import threading

import psutil

_SAMPLE_SECONDS = 0.05


def machine_megabytes() -> int:
    return (psutil.virtual_memory().total + psutil.swap_memory().total) // 10**6


class PeakMemory:
    """Samples the process's resident size during a `with` block, alike on every system."""

    def __init__(self) -> None:
        self.megabytes = 0
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._sample, daemon=True)

    def __enter__(self) -> "PeakMemory":
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._sampler.join()

    def _sample(self) -> None:
        process = psutil.Process()
        while True:
            self.megabytes = max(self.megabytes, process.memory_info().rss // 10**6)
            if self._done.wait(_SAMPLE_SECONDS):
                return
