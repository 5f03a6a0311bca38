"""What the explorer knows and where it is, kept up with inputs that grow."""
