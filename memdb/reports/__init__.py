"""The reporting views, and the report that is made from them."""
