"""The sandbox on Linux: namespaces from bubblewrap, overlays for caches, and a watched network."""
