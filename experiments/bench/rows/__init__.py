"""One module for each table. Its `measure(bench)` returns that table in Markdown."""
