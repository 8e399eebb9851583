"""Seeded histories: a client, two replicas of the real engine and a provider that checks signatures.

| Module | Holds |
|---|---|
| `client` | A conversation as a client keeps it, and the tool results that it meets |
| `apis` | How a request and its answer are spelled in each API |
| `replicas` | Engines on one shared store, whose connection can fail |
| `world` | One call from client to provider and back, and the invariants |
| `events` | Everything that can happen. Add a function there to add an event |
| `search` | Makes a history from a seed, plays it, and shortens one that fails |
"""
