"""One thin adapter for each system, and the process that it runs in.

An adapter is a module named `with_SYSTEM`. Its `build(folder, records, vectors)` makes a store, and its
`Store(folder)` opens one, with `search(query)`, which gives the ten best texts, and `add(text)`.
The peers embed with Memlode's own embedder: the same model file, at the same speed.
"""
