"""File events, as hints that it is worth looking at the inputs again."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

POLL_SECONDS = 0.25
# Looking at this many files takes a hundredth of a second.
_FILES_PER_SECOND = 600


def poll_seconds(file_count: int) -> float:
    """Some mounts send no events at all, so the inputs are also looked at this often."""
    return max(POLL_SECONDS, file_count / _FILES_PER_SECOND)


class Hints:
    """What the inputs and the watcher's thread tell each other."""

    def __init__(self) -> None:
        self.folders: frozenset[Path] = frozenset()
        """To watch, beside those of the named paths. It is replaced only by a different one."""
        self.changed: deque[Path] = deque()

    def take(self) -> set[Path]:
        return {self.changed.popleft() for _ in range(len(self.changed))}


class Watcher:
    def __init__(self, names: Sequence[str], wake: Callable[[], None], hints: Callable[[], Hints]) -> None:
        self._paths = [Path(name) for name in names if name != "-"]
        self._wake, self._hints = wake, hints
        self._wanted: frozenset[Path] = frozenset()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def is_set(self) -> bool:
        """watchfiles asks this between its steps, to know whether the watch is to end."""
        return self._stop.is_set() or self._hints().folders is not self._wanted

    def _run(self) -> None:
        while not self._stop.is_set():
            before, self._wanted = self._wanted, self._hints().folders
            try:
                self._watch(self._wanted - before)
            except (OSError, RuntimeError):
                # Out of watches, or a folder went away. Polling carries on meanwhile.
                self._stop.wait(1)

    def _watch(self, unwatched: frozenset[Path]) -> None:
        import watchfiles

        named = self._named_folders()
        # Events name a folder as it is watched, and the inputs know it as it was named.
        spelled = {os.path.realpath(each): each for each in (*named, *self._wanted) if os.path.isdir(each)}
        for changes in watchfiles.watch(
            *spelled,
            watch_filter=None,
            recursive=False,
            debounce=15,
            step=15,
            rust_timeout=1000,
            yield_on_timeout=True,
            stop_event=self,
            ignore_permission_denied=True,
        ):
            places = (os.path.split(path) for _, path in changes)
            # A new folder may have changed before its watch began.
            paths = [*unwatched, *(Path(spelled.get(folder, folder), name) for folder, name in places)]
            unwatched = frozenset()
            if paths:
                self._hints().changed.extend(paths)
                self._wake()
            if self._named_folders() != named:
                return

    def _named_folders(self) -> dict[Path, int]:
        """A watch on a file goes silent when the file is replaced; one on its folder does not."""
        folders = {}
        for path in self._paths:
            for folder in (Path(os.path.realpath(path)).parent, path.parent, path):
                with suppress(OSError):
                    if folder not in folders and folder.is_dir():
                        folders[folder] = folder.stat().st_ino
        return folders
