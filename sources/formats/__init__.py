"""CSV, JSON, Parquet and the other formats, parsed into columns."""
