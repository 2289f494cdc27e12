"""Ullage's own tools, a file for each. To add one, write its class and list it in `catalog`."""
