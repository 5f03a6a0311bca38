"""Every rule, a module per section. Defining a subclass of `Rule` is all that registers it."""

from tracetui.contracts.rules import gates, integrity, run, spans  # noqa: F401
