"""The server's processes: how they listen, load, serve and drain."""
