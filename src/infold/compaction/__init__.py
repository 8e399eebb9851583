"""Shrinks a conversation with no model and no I/O, keeping the user's own words before anything else.

One reading of a conversation serves three writers. `events` reads any API's items, `voices` says whose words a text is,
and `steps`, `files` and `todos` describe the work. On these stand:

    checkpoint   a checkpoint's record, with `selection`, `timeline` and `state`
    fitting      `infold compact`, which meets a budget, with `conversation`, `head` and `worklog`
    standing     the restatement of the user's words after a client's own compaction

The last two may have to leave out some of the user's words. `turns`, `pastes`, `statements` and `revisions` choose.
"""
