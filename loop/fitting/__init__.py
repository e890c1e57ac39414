"""Least squares, noise, intervals and scores."""
