"""The part that runs beside a converter: hooks, the spool and the sender."""
