"""Rebuilds the data on releases that the command ships."""
