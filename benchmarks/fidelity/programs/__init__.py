"""Small programs that do what the reports describe. One that runs to its end has checked its numbers."""
