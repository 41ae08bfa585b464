"""One of each thing that a package can add to Tenure, written against its public API alone."""
