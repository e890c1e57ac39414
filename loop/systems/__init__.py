"""What similar systems share: one form, with parameters that are shared or vary."""
