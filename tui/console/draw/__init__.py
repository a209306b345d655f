"""Pure drawing: each function takes the deck and a size, and returns lines."""
