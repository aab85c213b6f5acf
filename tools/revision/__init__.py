"""`make revision NAME=x`: writes the revision that takes the migrations' schema to the one in today's SQL files."""
