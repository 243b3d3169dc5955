"""The long-running processes: workers, scheduler and web server, and the supervisor that restarts them."""
