"""Python runs this as it starts, because `tracetui record` puts this folder, and no more, on PYTHONPATH.

A command may start a Python of any age, so the syntax here must suit them all.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _here]

if sys.version_info >= (3, 10) and os.environ.get("TRACETUI_FILE"):
    from importlib.machinery import SourceFileLoader

    # By its path, since importing the package would slow down every Python that the command starts.
    _imports = type(sys)("_tracetui_imports")
    _imports.__file__ = os.path.join(os.path.dirname(_here), "imports.py")
    SourceFileLoader(_imports.__name__, _imports.__file__).exec_module(_imports)
    _imports.wait_for_a_framework()

# The environment's own `sitecustomize`, which this one hides, takes its place.
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
