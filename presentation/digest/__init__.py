"""Schedules and builds digests: selects their stories and gives a reason for each."""
