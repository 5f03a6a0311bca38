"""Seeded traces, and the measurements behind docs/performance.md."""
