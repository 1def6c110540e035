"""The daemon and its peers on a real broker."""
