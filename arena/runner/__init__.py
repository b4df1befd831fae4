"""The game loop behind matches, tournaments, recordings and live games."""
