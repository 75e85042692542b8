"""MemoryRelay's API in Memlode's terms. docs/memoryrelay.md says how it translates."""
