"""Starting, guarding and serving on a store's own Prefect server."""
