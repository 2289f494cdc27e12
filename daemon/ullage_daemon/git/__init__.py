"""Git: reading its index and objects, and whatever the user asks to have done with it."""
