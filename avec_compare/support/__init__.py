"""Messages, progress bars and parallel execution."""
