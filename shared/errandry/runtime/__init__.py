"""What every process needs: its role, logs, tracing, periodic work and crash points."""
