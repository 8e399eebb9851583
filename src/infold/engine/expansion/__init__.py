"""Turns a client's request into the one that it would have sent if it knew of infold's tools.

That is, with the unfold tool listed, its own tools deferred, and the calls that infold hid from it back in their
places. The four steps of the engine then treat the result as any other request, so views, checkpoints and seals need
to know nothing of this.

| Module | Says |
|---|---|
| `wanted` | which switches the settings give a new conversation |
| `switches` | which switches a conversation has already |
| `tools` | how they change its tool list |
| `detours` | under which names a reply that the client saw only in part is stored |
| `trails` | which of those replies some signed thinking was produced over |
| `restoring` | how such a reply goes back into a request |
| `expander` | all of that for one request |
"""
