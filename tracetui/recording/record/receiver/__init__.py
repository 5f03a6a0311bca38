"""The OTLP receiver of `tracetui record`, which runs in a process of its own."""
