"""Equations, tables and reports to take away."""
