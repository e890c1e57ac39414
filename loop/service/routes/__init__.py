"""The routes, grouped as the commands are."""
