"""Text to view, and back. No I/O, no clock."""
