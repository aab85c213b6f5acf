"""The reader's former module."""

from memdb.engine.message_shapes import MessageItem, message_of

__all__ = ["MessageItem", "message_of"]
