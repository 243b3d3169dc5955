"""The crawler's job handlers: one module for each job type, and the ingest steps that they share."""
