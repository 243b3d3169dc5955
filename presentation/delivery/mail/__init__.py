"""Mail delivery: digests, alerts, draft notifications and account links."""
