"""Writing a sweep as JSON or CSV, to standard output, a file or an object store."""
