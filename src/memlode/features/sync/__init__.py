"""Offline-first sync through a hub. docs/sync.md describes the protocol.

Both ends:  records (what travels), parcels (vectors)
The hub:    hub (its three answers), intake (taking a push), merging
A machine:  verbs and loop run rounds; a round is pushing and pulling over a line; ledger, login and status;
            exclusion says which workspaces stay out of it
If bounded: cache drops copies, and asking searches the hub
"""
