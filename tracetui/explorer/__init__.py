"""The explorer without its terminal: keys and clicks go in, lines of styled text come out."""
