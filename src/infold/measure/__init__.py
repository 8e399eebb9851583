"""Instruments: what infold saved, and what survived it."""
