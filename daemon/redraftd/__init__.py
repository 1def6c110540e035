"""The Redraft service and its command line."""
