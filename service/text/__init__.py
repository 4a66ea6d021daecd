"""Rules for sentences and for what must not change, as pure functions."""
