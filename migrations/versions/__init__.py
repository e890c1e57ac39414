"""One module a store format version."""
