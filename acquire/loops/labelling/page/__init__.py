"""What the labelling page reads and stores. Nothing here knows of HTTP."""
