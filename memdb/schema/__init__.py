"""What is stored and how it is described to PostgreSQL: models, kinds, values, filters and migrations."""
