"""What Errandry costs, beside a plain client and beside Aegra. `python -m benchmarks` runs these."""
