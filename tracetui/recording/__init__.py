"""The ways in: a tracer, an OpenTelemetry processor and a receiver, which share one writer."""
