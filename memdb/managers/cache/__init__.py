"""`exp_cache`, and the strategies that it takes."""
