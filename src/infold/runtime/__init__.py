"""What runs around the engine: the life cycle of a call, and the threads that keep it off the caller's path."""
