"""Feature sets, their extractors and the feature cache."""
