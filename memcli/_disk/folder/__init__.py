"""deer-flow 2.1's layout: a manifest of summaries, and one Markdown file for each fact."""
