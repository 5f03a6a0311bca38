"""What enters an agent's process to record it with no code. It needs only Python 3.10."""

import os

# It holds a `sitecustomize` and nothing else.
STARTUP_FOLDER = os.path.join(os.path.dirname(__file__), "startup")
