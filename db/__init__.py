"""The schema, all SQL, the record types that rows map to, and the job queue.

To avoid deadlocks, a transaction takes locks in this order: `lock_articles`, `lock_folders`, `lock_reader`,
`lock_briefing`, rows of `jobs`, `lock_stories`.
"""
