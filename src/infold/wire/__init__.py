"""One module for each API: find the results in a body, splice views in, read usage. No I/O, no clock.

There is no translation between APIs. `formats` lists them.
"""
