"""Documents as passages of text and a skeleton around them. table.py lists the formats."""
