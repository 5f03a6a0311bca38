"""What a person may have meant by the name of a file that is not there."""

import os
from difflib import get_close_matches
from itertools import islice

_MOST_COMPARED = 2000


def similar_file(name: str) -> str | None:
    folder, base = os.path.split(os.path.normpath(name))
    try:
        with os.scandir(folder or ".") as entries:
            names = [entry.name for entry in islice(entries, _MOST_COMPARED) if entry.name != base]
    except OSError:
        return None
    close = [each for each in sorted(names) if each.startswith(base + ".")]
    close += get_close_matches(base, names, 1, 0.8)
    return os.path.join(folder, close[0]) if close else None
