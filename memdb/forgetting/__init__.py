"""`forget`: removing records together with what they came from, and what was drawn from them."""
