"""Finding and reading corpora and label files, and splitting and validating them."""
