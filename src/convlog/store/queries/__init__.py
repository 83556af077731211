"""The answers, a family a module. REST and the dashboard both call these."""
