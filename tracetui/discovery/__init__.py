"""What there is to open: trace files nearby, and the sessions of coding agents. It only ever reads."""
