"""Request in, request out."""
