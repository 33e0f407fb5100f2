"""The papers' tables beside ours, and the speed benchmarks."""
