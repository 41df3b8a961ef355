"""Registries, `@configurable`, and loading YAML configs with inheritance and overrides."""
