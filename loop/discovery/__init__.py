"""The one way from measurements to a leader and its rivals."""
