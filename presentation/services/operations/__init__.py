"""The state of the instance, and admins' actions on the job queue."""
