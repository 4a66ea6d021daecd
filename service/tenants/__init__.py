"""What a server has only one of, and how each of its HTTP processes reaches that."""
