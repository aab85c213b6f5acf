"""Feedback: counting what helped, and keeping the queries that it helped with. Its SQL is in engine/sql."""
