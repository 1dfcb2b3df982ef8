"""One subpackage for each question that a card's or an application's owner asks."""
