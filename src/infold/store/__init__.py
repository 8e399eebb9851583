"""Originals, pins and the ledger."""
