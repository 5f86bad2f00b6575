"""The learner's source, for all the tools: `places` points into it, and `reading` follows it."""
