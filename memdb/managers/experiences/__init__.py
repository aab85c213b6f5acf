"""`ExperienceManager`, and MetaGPT's pools on disk."""
