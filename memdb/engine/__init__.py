"""What every kind of collection shares: writing, searching, vectors and upkeep. It names no kind."""
