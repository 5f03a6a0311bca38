"""File events, as hints that it is worth looking at the inputs again."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from tracetui.sources.inputs import STDIN

POLL_SECONDS = 0.25
# Looking at this many files takes a hundredth of a second.
_FILES_PER_SECOND = 600


def poll_seconds(file_count: int) -> float:
    """Some mounts send no events at all, so the inputs are also looked at this often."""
    return max(POLL_SECONDS, file_count / _FILES_PER_SECOND)


class Watcher:
    def __init__(self, names: Sequence[str], wake: Callable[[], None]) -> None:
        self._paths = [Path(name) for name in names if name != STDIN]
        self._wake = wake
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        import watchfiles

        while not self._stop.is_set():
            folders = self._folders()
            try:
                for changes in watchfiles.watch(
                    *folders,
                    watch_filter=None,
                    recursive=False,
                    debounce=15,
                    step=15,
                    rust_timeout=1000,
                    yield_on_timeout=True,
                    stop_event=self._stop,
                ):
                    if changes:
                        self._wake()
                    if self._folders() != folders:
                        break
            except (OSError, RuntimeError):
                # Out of watches, or a folder went away. Polling carries on meanwhile.
                self._stop.wait(1)

    def _folders(self) -> dict[Path, int]:
        """A watch on a file goes silent when the file is replaced; one on its folder does not."""
        candidates = {folder for path in self._paths for folder in (path, path.parent, path.resolve().parent)}
        return {folder: folder.stat().st_ino for folder in candidates if folder.is_dir()}
