"""Everything about requests. Only the names in `dragoman.service.library` are public."""
