"""The explorer's screen, and the dialog above it."""
