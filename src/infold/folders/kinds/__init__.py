"""The folders: one module for each kind of content."""
