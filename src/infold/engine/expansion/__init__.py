"""Turns a client's request into the one that it would have sent if it knew of infold's tools.

That is, with the unfold tool listed, its own tools deferred, and the calls that infold hid from it back in their
places. The four steps of the engine then treat the result as any other request, so views, checkpoints and seals need
to know nothing of this.
"""
