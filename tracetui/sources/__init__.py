"""From files, folders and pipes to bytes."""
