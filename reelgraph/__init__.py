"""Fast batch video tagging and training-data preprocessing."""
