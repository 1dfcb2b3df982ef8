# pytester forgets the modules that a test imported, and NumPy cannot be imported a second time.
import pandas  # noqa: F401
