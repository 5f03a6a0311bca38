"""From JSON values to events: one module per format."""
