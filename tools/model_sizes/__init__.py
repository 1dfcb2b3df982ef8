"""Finds by simulation which common models fit which cards, for `advise` and the cards' pages."""
