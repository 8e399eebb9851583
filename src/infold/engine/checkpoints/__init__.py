"""Checkpoints: one record in place of old history. `compaction` writes the record, and this package does the rest."""
