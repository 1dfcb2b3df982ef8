"""Everything that builds environments and runs programs in them."""
