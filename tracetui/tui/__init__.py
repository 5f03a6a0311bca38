"""The explorer in a terminal. Nothing else imports Textual."""

import os

# Textual reads this on import. At its default of 60, a key that follows another waits 16 ms for a frame.
os.environ.setdefault("TEXTUAL_FPS", "120")
