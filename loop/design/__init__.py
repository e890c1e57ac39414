"""Where to measure next, when to stop, and how predictions fared."""
