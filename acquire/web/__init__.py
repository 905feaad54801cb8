"""Makes the report, and the pages and API of `acquire serve`."""
