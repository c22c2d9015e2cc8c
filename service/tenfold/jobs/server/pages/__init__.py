"""The service's pages, for a browser. They load nothing from elsewhere."""
