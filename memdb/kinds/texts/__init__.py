"""Any texts, by key."""
