"""Takes content and secrets out of what is recorded or exported."""
