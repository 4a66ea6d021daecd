"""Language tags, and detecting a text's language."""
