"""How often `gpumatrix try` gives the verdict that a public report gives for the real card."""
