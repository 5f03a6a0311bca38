"""What enters an agent's process to record it with no code. It needs only Python 3.10."""
