"""`tracetui record`: the command that it runs, and the receiver."""
