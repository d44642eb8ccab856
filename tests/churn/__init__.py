"""Real consumers join, leave and die while their coordinator is killed; see docs/development.md."""
