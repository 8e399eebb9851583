"""Folders for records and fields: JSON, YAML, XML and tables."""
