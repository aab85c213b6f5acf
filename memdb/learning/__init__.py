"""Learning in the background: the queue of what is unread, and `learn`, which works it off."""
