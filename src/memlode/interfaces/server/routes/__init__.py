"""One module for each group of routes, found by listing this package.

A module has a `router`, and may have `MAX_BODY`, in bytes, if its requests can be larger than the setting.
Routes are plain `def`, so that they run off the event loop. They take `Caller`, `Owner`, `CallersKey` or
`Shared` from `access`, return a `Reply`, and raise Memlode's own errors.
"""
