"""One run: its state, the reviews that the state gives, and its log when it lives on the server."""
