"""Message files. Each can be given its existing translation, and removes nothing from that."""
