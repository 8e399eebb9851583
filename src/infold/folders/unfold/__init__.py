"""The way back from a view: pages, line ranges and queries."""
