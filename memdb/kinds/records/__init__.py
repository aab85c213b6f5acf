"""Records of the caller's own pydantic models."""
