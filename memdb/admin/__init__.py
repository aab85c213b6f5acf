"""Running memdb on a server of your own: its health, its schema and its roles' rights."""
