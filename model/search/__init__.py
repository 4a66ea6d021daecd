"""Greedy search, beam search and sampling over a changing batch of sentences, on any back end."""
