"""Whether and how hard to fold, and what it costs. No I/O, no clock."""
