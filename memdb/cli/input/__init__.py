"""From what the user typed or piped to the library's arguments."""
