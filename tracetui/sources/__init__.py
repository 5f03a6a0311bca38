"""From files, folders and pipes to JSON values."""
