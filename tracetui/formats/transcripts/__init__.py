"""The logs that coding agents and chat programs write of themselves."""
