"""One module a use case, joining the store to the science."""
