"""Equations: their normal form, parser, compiled evaluator and printing."""
