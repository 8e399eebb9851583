"""Pages over the store, and the same look-ups for a terminal. Nothing here writes to the ledger or the pins."""
