"""The HTTP service. Thin: parse, call, reply."""
