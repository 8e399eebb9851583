"""Text to view: one module for each kind of content. No I/O, no clock."""
