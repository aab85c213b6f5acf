"""Adding, changing and removing records."""
