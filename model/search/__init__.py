"""Greedy and beam search over a changing batch of sentences, on any back end."""
