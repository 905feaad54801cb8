"""Starting a campaign from an uploaded table."""
