"""Office documents and e-books: zip archives of XML parts."""
