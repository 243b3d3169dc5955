"""Operations endpoints: the queue page, health checks and metrics."""
