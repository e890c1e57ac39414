"""The MLflow mirror of a campaign's history, and its plots."""
