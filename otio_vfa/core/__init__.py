"""Value types that every package shares: time, the edit list, results, settings, errors."""
