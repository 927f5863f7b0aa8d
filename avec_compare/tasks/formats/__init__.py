"""Writers and strict validators of the submission files that the tasks use."""
