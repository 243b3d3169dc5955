"""The entry points: command line, Celery app, scheduler and embedded services."""
