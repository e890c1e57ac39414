"""Genetic programming over forms."""
