"""Word, PowerPoint and Excel files, which are archives of XML."""
