"""Where an answer goes: the terminal, a saved table or a web page."""
