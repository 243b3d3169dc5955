"""HTTP fetching with SSRF protection, per-host rate limits, and limits on time and size."""
