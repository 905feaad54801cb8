"""Search spaces and tables of candidates, and their points as coordinates."""
