"""From texts to sentences, and from translated sentences back to texts."""
