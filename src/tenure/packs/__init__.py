"""The packs that come with Tenure. Each imports only the public API."""
