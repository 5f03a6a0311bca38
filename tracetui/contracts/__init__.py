"""Contracts: the rules that a run must keep, and how they are read, checked and learned."""
