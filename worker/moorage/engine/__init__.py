"""State in columns, and the pipeline that turns a request into ranked hosts."""
