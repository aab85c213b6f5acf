"""Bringing in what other products export: chats as messages, and memories as facts."""
