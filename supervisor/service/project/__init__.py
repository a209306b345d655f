"""A repository's paths, settings and environment. Cheap to import."""
