"""What the folders of line-oriented text share."""
