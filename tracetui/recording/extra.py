"""The optional OpenTelemetry packages."""

INSTALL = "install it with `pip install 'tracetui[otel]'`"
