"""Holds a simulated card's values against the CPU's, on the samples with which torch tests its operators."""
