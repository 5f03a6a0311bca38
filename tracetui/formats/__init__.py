"""From JSON values to events: one module a format."""
