"""Say what went wrong in a build or a run, and what to do about it."""
