"""PDF files, which record only where letters stand."""
