"""`tracetui.Tracer` and the spans that it records."""
