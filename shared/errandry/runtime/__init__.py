"""What every process needs: its role, logs, tracing, periodic work, child processes and crash points."""
