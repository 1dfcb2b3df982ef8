"""Values for the kernels of bitsandbytes.

Old releases call the native library directly, and new ones from their torch operators. So the library's C
functions are served, and all of bitsandbytes' own Python runs as it would on the card. A function that has no
formula here is treated like any extension's: whatever it was given is made up afterwards.
"""
