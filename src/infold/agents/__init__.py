"""Running a coding agent through infold. Routing lives in its environment and arguments, never in its files."""
