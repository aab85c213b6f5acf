"""The collections that users hold. They check input, embed, take a connection from a provider, and call down."""
