"""What a person reads: summaries, cluster tables, pictures and the HTML report."""
