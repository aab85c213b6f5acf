"""Work outside the caller's transaction: building indexes, vacuuming and repairing."""
