"""Where a pipeline starts, and the samplers that choose its rows."""
