"""From bytes to batches of events, and back to the records that they came from."""
