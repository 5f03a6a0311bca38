"""The shape that a run must have: contracts, gates, and the comparison of runs."""
