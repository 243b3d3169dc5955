"""The job that builds and delivers digests, and its policies for Today and for other briefings."""
