"""What is true now, by topic, and what was true before."""
