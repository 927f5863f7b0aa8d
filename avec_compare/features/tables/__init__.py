"""Features that come in tables: those of a challenge package, and other tools' files."""
