"""Formats whose records are spans, or their starts and ends."""
