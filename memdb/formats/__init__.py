"""Reading rows of JSON, and writing a file whole. Nothing here needs a database."""
