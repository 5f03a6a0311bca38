"""Every rule. Defining a subclass of `Rule` registers it, and `learn` writes them in this order."""

from tracetui.contracts.rules import gates, integrity, run, spans  # noqa: F401, I001
from tracetui.contracts.rules import caps, order, suite  # noqa: F401
