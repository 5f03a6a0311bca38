"""A terminal explorer and CI gate for the traces of AI agents."""
