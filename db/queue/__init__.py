"""The job queue, which is the only channel between tiers, and its administration."""
