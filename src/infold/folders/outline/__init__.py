"""The short view of a result that has aged."""
