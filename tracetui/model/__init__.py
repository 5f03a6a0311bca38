"""From events to a forest of traces."""
