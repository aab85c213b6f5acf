"""Where a verb gets its connection: a pool, an open transaction, or the caller's own session."""
