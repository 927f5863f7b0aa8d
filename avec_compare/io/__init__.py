"""Reading audio and tables, atomic writes, and the index of files in the cache."""
