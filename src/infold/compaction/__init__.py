"""Shrinks a conversation with no model and no I/O, keeping the user's own words before anything else.

`checkpoint` writes a checkpoint's record, `core` fits messages to a budget for `infold compact`, and `standing`
restates the user's words after a client's own compaction.
"""
