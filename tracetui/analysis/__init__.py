"""Answers about a trace, each computed once for every face of the product."""
